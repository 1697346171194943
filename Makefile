# docs/development.md says what each target needs.

PREFIX ?= /usr/local
VERSION ?= $(or $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null),v0.0.0+g$(shell git rev-parse --short=12 HEAD 2>/dev/null || echo unknown))
FUZZTIME ?= 3s
PACKAGES ?= ./...

AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 \
	opencode-ai@1.19.5 @anthropic-ai/sandbox-runtime@0.0.84 @github/copilot@1.0.102 @qwen-code/qwen-code@0.24.4 \
	@earendil-works/pi-coding-agent@1.11.0 cline@3.0.76 @kilocode/cli@7.7.7 @moonshot-ai/kimi-code@2.11.1
# Qwen, pi and Kimi need a newer Node than Debian's.
CONDA_AGENTS := nodejs=26.10.0 crush=0.46.1
CONDA_CREATE := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix
NSBOX_TEST_AGENTS ?= $(CURDIR)/.cache/agents
export NSBOX_TEST_GIT ?= $(CURDIR)/.cache/git
export NSBOX_TEST_TOOLS ?= $(CURDIR)/.cache/tools
NSBOX_TEST_KERNELS ?= $(CURDIR)/.cache/kernels
NSBOX_TEST_GUEST ?= $(CURDIR)/.cache/guest

TAGS := agents,compat,hosts,kernels,load,packaging,programs
RELEASES := $(shell grep '^[0-9a-f]' integration/compat/releases.txt)
PORTABLE := ./allowlist/... ./mounts/... ./nsbox/...
SOURCES := go.mod go.sum $(shell find allowlist cmd mounts nsbox session -type f)
# These flags make the binary a tenth smaller. Nothing speaks HTTP/2, and inlining gains nothing in code that runs once.
MODULE := github.com/nsbox/nsbox
COLD := $(MODULE)/session/... $(MODULE)/cmd/... net/... crypto/tls crypto/x509/... golang.org/x/crypto/... mvdan.cc/... github.com/pelletier/...
SMALL := -tags nethttpomithttp2 $(foreach p,$(COLD),-gcflags=$p=-l) -gcflags=$(MODULE)/session/internal/snapshot/...=
BUILD = CGO_ENABLED=0 go build -trimpath -buildvcs=false $(SMALL) -ldflags '-s -w -funcalign=16 -X main.version=$(VERSION)'
# Go's test cache cannot see that the binary under a black-box test has changed. `make vet` does the vetting.
TEST = go test -count=1 -vet=off -timeout 50m $(CROWD) $(TESTFLAGS)

.PHONY: build install dist test test-full test-agents test-compat test-hosts test-load test-kernels test-packages test-programs fuzz vet lint bench picture clean
.DELETE_ON_ERROR:

build:
	$(BUILD) -o bin/nsbox ./cmd/nsbox

# A file's rule, so that `sudo make install` after `make` needs no Go.
bin/nsbox: $(SOURCES)
	$(BUILD) -o $@ ./cmd/nsbox

install: bin/nsbox
	packaging/install.sh bin/nsbox "$(DESTDIR)$(PREFIX)"

dist: build .cache/bin/nfpm
	GOOS=linux GOARCH=amd64 $(BUILD) -o bin/amd64/nsbox ./cmd/nsbox
	GOOS=linux GOARCH=arm64 $(BUILD) -o bin/arm64/nsbox ./cmd/nsbox
	packaging/dist.sh $(VERSION) amd64 arm64

# Without cgo, nsbox and its tests share every compiled package. All packages test one binary, and they run more
# tests at once than there are cores, since a test waits much of the time.
test: export CGO_ENABLED := 0
test: export NSBOX_TEST_TMPFS ?= $(if $(NSBOX_TEST_FULL),,1)
test: CROWD = -p $$(($$(nproc) + 2)) -parallel $$(($$(nproc) * 2))
test:
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; trap exit INT TERM; \
	export NSBOX_TEST_BINARY="$${NSBOX_TEST_BINARY:-$$work/nsbox}" NSBOX_TEST_MISSING="$$work/missing"; \
	test -e "$$NSBOX_TEST_BINARY" || go build -buildvcs=false -ldflags=-w -o "$$work/nsbox" ./cmd/nsbox; \
	touch "$$work/missing"; status=0; \
	$(TEST) $(PACKAGES) || status=$$?; \
	sort -u "$$work/missing" | paste -sd, | sed '/./!d; s/,/, /g; s/^/Skipped the tests that need: /'; \
	exit $$status

test-full: $(if $(filter file,$(origin NSBOX_TEST_TOOLS)),$(if $(shell command -v micromamba),.cache/tools/installed))
test-full: $(if $(filter file,$(origin NSBOX_TEST_GIT)),$(if $(shell command -v micromamba),.cache/git/bin/git))
	NSBOX_TEST_FULL=1 $(MAKE) --no-print-directory test

test-agents: $(if $(filter file,$(origin NSBOX_TEST_AGENTS)),.cache/agents/installed)
	NSBOX_TEST_AGENTS="$(abspath $(NSBOX_TEST_AGENTS))" $(TEST) -p 1 -tags agents \
		$$(grep -rlE '^//go:build .*\bagents\b' --include '*_test.go' integration | sed 's|^|./|; s|/[^/]*$$||' | sort -u)

test-compat: .cache/bin/apidiff $(RELEASES:%=.cache/releases/%/nsbox)
	$(TEST) -tags compat ./integration/compat

test-load:
	$(TEST) -race -tags load ./integration/library

test-kernels: $(if $(filter file,$(origin NSBOX_TEST_KERNELS)),$(addprefix .cache/kernels/,5.10 6.12 arm64))
	NSBOX_TEST_KERNELS="$(abspath $(NSBOX_TEST_KERNELS))" $(TEST) -parallel 3 -tags kernels ./integration/kernels

test-hosts: $(if $(filter file,$(origin NSBOX_TEST_KERNELS)),.cache/kernels/6.12)
test-hosts: $(if $(filter file,$(origin NSBOX_TEST_GUEST)),.cache/guest/disk.img)
	NSBOX_TEST_KERNELS="$(abspath $(NSBOX_TEST_KERNELS))" NSBOX_TEST_GUEST="$(abspath $(NSBOX_TEST_GUEST))" \
		$(TEST) -tags hosts ./integration/hosts

test-packages: .cache/bin/nfpm .cache/validators/installed
	$(TEST) -tags packaging ./integration/packaging

# Beyond those of .ci/run, this needs Debian's autoconf cargo cmake default-jdk-headless firefox-esr fontconfig
# fonts-dejavu-core ghostscript gnuplot-nox graphviz groff guile-3.0 imagemagick mariadb-server maven mercurial pandoc
# poppler-utils python3-matplotlib r-base-core redis-server shellcheck subversion texlive-latex-base.
test-programs:
	$(TEST) -tags programs -run Programs ./integration/daily

# Each package is built once for all its targets.
fuzz:
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; trap exit INT TERM; \
	for folder in $$(go list -f '{{.Dir}}' $(PACKAGES) | sed "s|^$$PWD/||"); do \
		grep -qs '^func Fuzz' "$$folder"/*_test.go || continue; \
		CGO_ENABLED=0 go test -c -vet=off -ldflags=-w -fuzz . -o "$$work/fuzz.test" "./$$folder"; \
		for target in $$(cd "$$folder" && "$$work/fuzz.test" -test.list '^Fuzz'); do \
			echo "$$folder: $$target"; \
			(cd "$$folder" && "$$work/fuzz.test" -test.run '^$$' -test.fuzz "^$$target\$$" -test.fuzztime $(FUZZTIME) \
				-test.fuzzcachedir "$$(go env GOCACHE)/fuzz/$(MODULE)/$$folder"); \
		done; \
	done

vet:
	go vet -tags $(TAGS) ./...
	CGO_ENABLED=0 GOARCH=arm64 go vet ./...
	GOOS=darwin go vet $(PORTABLE)
	GOOS=windows go vet $(PORTABLE)

lint: .cache/bin/golangci-lint
	$< run --build-tags $(TAGS) ./...

bench: build $(RELEASES:%=.cache/releases/%/nsbox)
	NSBOX_TEST_BINARY="$(CURDIR)/bin/nsbox" NSBOX_TEST_AGENTS="$(abspath $(NSBOX_TEST_AGENTS))" \
		go test -p 1 -run '^$$' -bench . -benchtime 1x -timeout 30m ./integration/... ./nsbox/...

# Records docs/session.svg anew.
picture: $(if $(filter file,$(origin NSBOX_TEST_AGENTS)),.cache/agents/installed)
	NSBOX_TEST_AGENTS="$(abspath $(NSBOX_TEST_AGENTS))" NSBOX_TEST_PICTURE="$(CURDIR)/docs/session.svg" \
		$(TEST) -tags agents -run TestPicture ./integration/agents

clean:
	rm -rf bin dist .cache

.cache/bin/apidiff: TOOL := golang.org/x/exp/cmd/apidiff
.cache/bin/golangci-lint: TOOL := github.com/golangci/golangci-lint/v2/cmd/golangci-lint
.cache/bin/nfpm: TOOL := github.com/goreleaser/nfpm/v2/cmd/nfpm
.cache/bin/%: packaging/tools/go.mod
	go -C packaging/tools build -buildvcs=false -o "$(CURDIR)/$@" $(TOOL)

# The tests' unprivileged users have to read what is installed.
.cache/agents/installed: Makefile
	rm -rf $(@D)
	umask 022 && $(CONDA_CREATE) "$(abspath $(@D))" $(CONDA_AGENTS)
	umask 022 && PATH="$(abspath $(@D))/bin:$$PATH" npm install --global --no-fund --no-audit --prefix $(@D) $(AGENTS)
	touch $@

# The newest git. Without micromamba, the tests that need it skip, or fail in CI.
.cache/git/bin/git:
	umask 022 && $(CONDA_CREATE) "$(CURDIR)/.cache/git" git

.cache/tools/installed: Makefile
	rm -rf .cache/tools
	umask 022 && micromamba create --yes --quiet --prefix "$(CURDIR)/.cache/tools" --override-channels --channel conda-forge uv mise gh jujutsu pygit2
	umask 022 && npm install --global --no-fund --no-audit --prefix .cache/tools pnpm@12 husky@9
	touch $@

# For the GitHub Action, the devcontainer feature and the Kubernetes Job.
.cache/validators/installed: Makefile
	rm -rf $(@D)
	umask 022 && $(CONDA_CREATE) "$(abspath $(@D))" nodejs kubernetes-server=1.34 kubernetes-client=1.34 etcd
	umask 022 && PATH="$(abspath $(@D))/bin:$$PATH" npm install --global --no-fund --no-audit --prefix $(@D) \
		@action-validator/cli@0.6.0 @action-validator/core@0.6.0 @devcontainers/cli@0.91.0
	touch $@

# This needs the history, which a shallow clone gets with `git fetch --unshallow`.
.cache/releases/%/nsbox:
	umask 022 && mkdir -p $(@D)/source
	git -c safe.directory="$(CURDIR)" archive -o $(@D)/source.tar $*
	tar -xf $(@D)/source.tar -C $(@D)/source
	umask 022 && CGO_ENABLED=0 go -C $(@D)/source build -trimpath -buildvcs=false -o ../nsbox ./cmd/nsbox

.cache/kernels/5.10: FETCH := bullseye amd64 linux-image-amd64
.cache/kernels/6.12: FETCH := bookworm amd64 linux-image-6.12-amd64
.cache/kernels/arm64: FETCH := bookworm arm64 linux-image-arm64 bubblewrap curl git iproute2 kmod mawk mount perl procps python3 socat strace
.cache/kernels/%:
	umask 022 && integration/kernels/fetch.sh $@ $(FETCH)

.cache/guest/disk.img: integration/hosts/build.sh
	$< $(@D)
