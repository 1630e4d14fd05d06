PYTHON ?= python3
DOCKER ?= docker
IMAGE ?= localhost/windlass
VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' operator/windlass/__init__.py)
TAG ?= v$(VERSION)
BIN := .venv/bin
INSTALLED := .venv/.installed
# Many container images set this. Each command that a test starts would then compile Windlass anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench chaos slow oldest contract stored demo install unit test test-simulated test-real test-rest check format crds dist image kind lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install  ## Starts a sandbox, runs the examples, and leaves it busy for the web view. KEEP=0 ends it
	PATH="$(CURDIR)/$(BIN):$$PATH" examples/demo.sh

unit: install  ## The pure logic alone: no cluster, no root
	$(BIN)/pytest -q tests/unit

test: install  ## All but `slow` and most of `chaos`. Two parts run side by side, since each often waits for a cluster
	$(MAKE) --jobs=2 --keep-going --output-sync=line test-simulated test-real test-rest

test-simulated: install
	$(BIN)/pytest -q --durations=10 -m 'not slow' tests/integration

test-real: install  ## Needs root. Of the chart's life it has only the install
	$(BIN)/pytest -q --durations=10 -m 'not slow' tests/e2e --ignore-glob='*/helm/test_[!1]*'

test-rest: install
	$(BIN)/pytest -q --durations=10 -m 'not slow' tests/unit tests/compatibility
	$(BIN)/pytest -q -m quick tests/chaos

slow: install  ## Other projects' clients, the built wheel and the longest runs. Needs root
	$(BIN)/pytest -q -m slow tests/integration tests/e2e
	$(BIN)/pytest -q tests/e2e/helm

oldest: install  ## The integration and Helm tests on the oldest Kubernetes that Windlass claims, with Helm 3. Needs root
	TEST_KUBERNETES=1.31.4 $(BIN)/pytest -q -m 'not slow' tests/integration
	TEST_KUBERNETES=1.31.4 $(BIN)/pytest -q tests/integration/test_own_certificate.py tests/e2e/helm tests/e2e/test_helm_*.py

chaos: install  ## Faults against a real API server. CHAOS_SEED=2 chooses others. The tests on real nodes need root
	$(BIN)/pytest -q -rP --show-capture=stdout --durations=10 tests/chaos

contract: install  ## Adds new fields, flags and metrics to the snapshot that later changes must keep
	$(BIN)/python -m tests.compatibility.contract

stored: install  ## For a release: keeps the objects and the database that this version stores, which every later one must read
	$(BIN)/python -m tests.compatibility.record

bench: install  ## Over an hour, on an otherwise idle machine. ARGS="--only small --repeats 1" runs a part
	$(BIN)/python -m tests.benchmarks.run $(ARGS)

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

crds: install  ## Everything generated: after a change of api/, install/manifests.py, tools/ or the version
	$(BIN)/python -m tools.generate

dist: install  ## The wheel, and a chart whose default image is IMAGE
	$(BIN)/python -m tools.dist --image='$(IMAGE)' --tag='$(TAG)'

image:  ## Needs Docker, or DOCKER=podman
	$(DOCKER) build --tag $(IMAGE):$(VERSION) .

kind: image  ## A kind cluster with Windlass installed. Needs Docker, kind and Helm
	kind get clusters | grep -qx windlass || kind create cluster --config kind-config.yaml
	$(DOCKER) pull busybox:1.37
	$(DOCKER) tag busybox:1.37 localhost/busybox:1
	@# Not `kind load docker-image`: Docker's containerd store lists platforms that it never pulled, and kind fails on them.
	@# Podman and older Dockers have no --platform here.
	set -e; archive=$$(mktemp); trap 'rm -f "$$archive"' EXIT; platform=; \
	if $(DOCKER) save --help | grep -q -e --platform; then \
		platform=--platform=$$($(DOCKER) version --format '{{.Server.Os}}/{{.Server.Arch}}'); \
	fi; \
	for image in $(IMAGE):$(VERSION) localhost/busybox:1; do \
		$(DOCKER) save $$platform $$image > "$$archive"; \
		kind load image-archive --name windlass "$$archive"; \
	done
	helm upgrade --install windlass charts/windlass --kube-context kind-windlass --namespace windlass-system \
		--create-namespace --wait --set image.repository=$(IMAGE) \
		--set-string podAnnotations.image-id=$$($(DOCKER) image inspect --format '{{.Id}}' $(IMAGE):$(VERSION))

lock:  ## After a change of dependencies. Needs uv
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --extra dev pyproject.toml -o constraints.txt
