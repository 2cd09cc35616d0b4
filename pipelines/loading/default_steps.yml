# The step lists that every job can name, or use as the base of its own.

jsoupDefault:
  seeder: &seeder { class: LocatorSeeder, previous: start, next: loader }
  loader: { class: PageLoader, previous: seeder, next: parser }
  parser: { class: CssParser, previous: loader, next: filter }
  filter: { class: DataFilter, previous: parser, next: appender }
  appender: &appender
    class: DataAppender
    previous: filter
    next: end
    plugins:
      - plugin:
          name: dataFile
          class: FileAppender
          file: output/data.txt
          plugins: &pipeSeparated
            - plugin: { name: csv, class: CsvEncoder, delimiter: "|" }

htmlUnitDefault:
  jsoupDefault:
    parser: { class: XPathParser, previous: loader, next: filter }

# A job replaces this loader with one that has its `sql`.
sqlDefault:
  loader: { class: SqlLoader, previous: start, next: appender }
  appender: { <<: *appender, previous: loader }

inboxDefault:
  seeder: *seeder
  loader: { class: PageLoader, previous: seeder, next: inbox }
  inbox: { class: InboxAppender, previous: loader, next: appender }
  appender:
    class: DataAppender
    previous: inbox
    next: end
    plugins:
      - plugin: { name: listing, class: ListAppender, plugins: *pipeSeparated }
