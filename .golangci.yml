version: "2"

run:
  tests: true

linters:
  default: none
  enable: [errcheck, errorlint, govet, ineffassign, misspell, staticcheck, unconvert, unused]
  exclusions:
    rules:
      - linters: [errcheck]
        text: "Error return value of `(.*\\.Close|fmt\\.Fprint(f|ln)?)` is not checked"

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
