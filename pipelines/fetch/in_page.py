"""The JavaScript that the browser is asked to evaluate in a page or a frame."""

ELEMENTS = """(function within(root) {
    return [...root.querySelectorAll('*')]
        .flatMap(e => e.shadowRoot ? [e, ...within(e.shadowRoot)] : e)
})(document)"""
# A virtual list may reuse its elements, so only the texts show that it has changed.
STATE = f"""(all => [document.readyState, all.length, all.reduce((hash, {{firstChild}}) =>
    [...firstChild?.nodeValue?.slice(0, 99) ?? '']
        .reduce((h, c) => h * 31 + c.codePointAt() | 0, hash), 0
)])({ELEMENTS})"""
SCROLL = f"""{ELEMENTS}.filter(element => {{
    if (element.scrollHeight <= element.clientHeight) return false
    const before = element.scrollTop, step = Math.min(element.clientHeight, innerHeight) * 0.8
    const tops = {{top: 0, end: element.scrollHeight, back: element.spejlTop, step: before + step}}
    element.spejlTop = before
    element.scrollTo({{top: tops['%s'] ?? 0, behavior: 'instant'}})
    return element.scrollTop !== before
}}).length"""
OPEN_ALL_SHADOW_ROOTS = """{
    const attach = Element.prototype.attachShadow
    Element.prototype.attachShadow = function (options) {
        return attach.call(this, {...options, mode: 'open'})
    }
}"""
# The page as a reader sees it: a shadow root's content is in its host, and a frame's after it.
HTML = f"""(all => {{
    if (window === top && !all.some(element => element.shadowRoot || element.spejlHtml))
        return document.documentElement.outerHTML
    const inert = document.implementation.createHTMLDocument()
    const copy = node => {{
        if (node.localName === 'slot' && node.getRootNode().host) {{
            const assigned = node.assignedNodes()
            return (assigned.length ? assigned : [...node.childNodes]).flatMap(copy)
        }}
        if (node.nodeType !== 1 || node.localName === 'template')
            return inert.importNode(node, true)
        const made = node.localName === 'frameset'
            ? inert.createElement('body') : inert.importNode(node)
        const own = [...node.childNodes].filter(child => !child.assignedSlot)
        for (const child of [...node.shadowRoot?.childNodes ?? [], ...own].flatMap(copy))
            made.append(child)
        for (const name of window === top ? [] : ['href', 'src'])
            if (made.hasAttribute(name) && typeof node[name] === 'string')
                made.setAttribute(name, node[name])
        if (!node.spejlHtml) return made
        const frame = inert.createElement('spejl-frame')
        frame.innerHTML = node.spejlHtml
        return [made, frame]
    }}
    return window === top ? copy(document.documentElement).outerHTML
        : document.body ? copy(document.body).innerHTML : ''
}})({ELEMENTS})"""
LOAD_FRAMES = f"{ELEMENTS}.forEach(e => e.localName === 'iframe' && (e.loading = 'eager'))"
# A script makes a virtual list as tall as all its rows, but it holds only those near the window.
PARTLY_DRAWN_LISTS = """[...document.querySelectorAll('body *')].flatMap(list => {
    if (list.scrollHeight < 2 * innerHeight) return []
    const isSpacer = ({style}) => ['height', 'minHeight', 'paddingBottom', 'marginBottom']
        .some(size => style?.[size].endsWith('px') && parseFloat(style[size]) > innerHeight)
    if (![list, ...list.querySelectorAll('[style]')].some(isSpacer)) return []
    const texts = document.createTreeWalker(list, NodeFilter.SHOW_TEXT), boxes = []
    while (texts.nextNode()) {
        if (texts.currentNode.data.trim()) {
            const range = document.createRange()
            range.selectNode(texts.currentNode)
            boxes.push(...range.getClientRects())
        }
    }
    const top = boxes.reduce((y, box) => Math.min(y, box.top), Infinity)
    const drawn = boxes.reduce((y, box) => Math.max(y, box.bottom), -Infinity) - top
    const empty = list.scrollHeight - drawn
    const hasPictures = [...list.querySelectorAll('img, video, iframe, canvas')]
        .some(picture => picture.getBoundingClientRect().bottom > top + drawn + innerHeight)
    if (boxes.length < 5 || empty < Math.max(drawn, 2 * innerHeight) || hasPictures) return []
    return [list.textContent.replace(/\\s+/g, ' ') + list.innerHTML]
})"""
