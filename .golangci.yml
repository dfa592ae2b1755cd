version: "2"

run:
  build-tags: [java, browser, sdks]

linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, gocritic, misspell, nilerr, revive, unconvert, unparam]
  settings:
    # Imports point down: cmd, benchmarks, actors, netio, cluster, storage, messages.
    depguard:
      rules:
        benchmarks:
          files: ["${config-path}/benchmarks/**", "!$test"]
          deny:
            - { pkg: github.com/apogee-mq/apogee/cmd, desc: imports point down }
        actors:
          files: ["${config-path}/actors/**", "!$test"]
          deny:
            - { pkg: github.com/apogee-mq/apogee/cmd, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/benchmarks, desc: imports point down }
        netio:
          files: ["${config-path}/netio/**", "!$test"]
          deny:
            - { pkg: github.com/apogee-mq/apogee/cmd, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/benchmarks, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/actors, desc: imports point down }
        cluster:
          files: ["${config-path}/cluster/**", "!$test"]
          deny:
            - { pkg: github.com/apogee-mq/apogee/cmd, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/benchmarks, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/actors, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/netio, desc: imports point down }
        storage:
          files: ["${config-path}/storage/**", "!$test"]
          deny:
            - { pkg: github.com/apogee-mq/apogee/cmd, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/benchmarks, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/actors, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/netio, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/cluster, desc: imports point down }
        messages:
          files: ["${config-path}/messages/**", "!$test"]
          deny:
            - { pkg: github.com/apogee-mq/apogee/cmd, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/benchmarks, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/actors, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/netio, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/cluster, desc: imports point down }
            - { pkg: github.com/apogee-mq/apogee/storage, desc: imports point down }
    # These hold in actors only: see the exclusions.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(net|tls)\.(Listen(TCP|UDP|Unix|Packet|Config)?|Dial.*|File(Conn|Listener)|NewListener|Client|Server)$
          msg: actors hold no sockets; open it in netio or cluster
        - pattern: ^net\.(TCP)?(Conn|Listener)\.(Accept.*|Read.*|Write.*)$
          msg: actors hold no sockets; use it in netio or cluster
        - pattern: ^http\.(Client|DefaultClient|Transport|Get|Head|Post.*|Server|Serve|ServeTLS|ListenAndServe.*)$
          msg: actors hold no sockets; speak HTTP in netio
        - pattern: ^grpc\.(NewClient|NewServer|Dial|DialContext)$
          msg: actors hold no sockets; speak gRPC in netio/grpcio
    gocritic:
      disabled-checks: [appendAssign, ifElseChain, singleCaseSwitch]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB,*admin.Client" }]
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [unparam]
      - path-except: ^actors/
        linters: [forbidigo]
      - path: _test\.go|/daemontest/|/grpctest/
        linters: [forbidigo]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
