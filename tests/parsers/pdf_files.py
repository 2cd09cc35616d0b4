"""Small PDFs, written out by hand so that a test decides every operator."""

FONT = "<< /Type /Font /Subtype /Type1 /BaseFont /{} /Encoding /WinAnsiEncoding >>"


def stream(content, entries=""):
    return f"<< {entries} /Length {len(content)} >>\nstream\n{content}\nendstream"


def pdf(*pages, page="", size=(600, 800), resources="", objects=(), catalog="", trailer=""):
    """Each page is a content stream. They inherit their size and the fonts /F and /Mono.

    `objects` are numbered from 5, and `page` is added to each page's dictionary.
    """
    first = 5 + len(objects)
    kids = " ".join(f"{first + 2 * index} 0 R" for index in range(len(pages)))
    everything = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 {size[0]} {size[1]}]"
        f" /Resources << /Font << /F 3 0 R /Mono 4 0 R /Own 5 0 R >> {resources} >> >>",
        FONT.format("Helvetica"),
        FONT.format("Courier"),
        *objects,
    ]
    for content in pages:
        everything += [
            f"<< /Type /Page /Parent 2 0 R /Contents {len(everything) + 2} 0 R {page} >>",
            content if content.startswith("<<") else stream(content),
        ]
    body, table = "%PDF-1.7\n", "0000000000 65535 f \n"
    for number, content in enumerate(everything, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    count = len(everything) + 1
    return (
        f"{body}xref\n0 {count}\n{table}trailer\n<< /Size {count} /Root 1 0 R {trailer} >>\n"
        f"startxref\n{len(body)}\n%%EOF\n"
    ).encode("latin-1")


def picture(width, height, pixels="00ff" * 8):
    """An inline image of 4 by 4 grey pixels, which are stripes unless given."""
    image = f"BI /W 4 /H 4 /CS /G /BPC 8 /F /AHx ID {pixels}> EI"
    return f"q {width} 0 0 {height} 0 0 cm {image} Q "
