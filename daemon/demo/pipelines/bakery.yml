# Made up for the demo, which rewrites the page while the daemon runs.
schedule: 200ms
key: item

locatorGroups:
  bakery:
    locators:
      - { name: corner, url: bakery.html }

taskGroups:
  bakery:
    prices: { dataDef: prices }

dataDefs:
  prices:
    query: { block: table, selector: "tr:nth-child(%{item.index}) > td" }
    items:
      - item: { name: loaf, indexRange: 1-2, selector: "tr:nth-child(%{index}) > th" }
