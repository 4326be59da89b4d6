version: "2"

run:
  allow-parallel-runners: true
  build-tags: [clients, packages]

linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    # Imports run one way: main -> server -> router, backend -> codec, internal.
    depguard:
      rules:
        foundations:
          files: ["${config-path}/codec/**", "${config-path}/internal/**"]
          deny:
            - &server { pkg: github.com/caracal-proxy/caracal/server, desc: only main imports server }
            - &router { pkg: github.com/caracal-proxy/caracal/router, desc: only server and main import router }
            - &backend { pkg: github.com/caracal-proxy/caracal/backend, desc: only server and main import backend }
        router:
          files: ["${config-path}/router/**"]
          deny: [*server, *backend]
        backend:
          files: ["${config-path}/backend/**"]
          deny: [*server, *router]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
