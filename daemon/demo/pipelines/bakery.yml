# Made up for the demo, which rewrites the page while the daemon runs.
url: bakery.html
schedule: 200ms
each: tr
columns:
  loaf: th
  price: { select: td, type: number }
key: loaf
