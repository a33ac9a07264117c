PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: help install demo demo-aws demo-openstack demo-addons test-unit test test-slow test-all coverage \
	test-crashes test-installs test-monitoring test-browser test-registry test-cluster chaos bench \
	bench-load bench-aws bench-sleep-targets bench-openstack bench-addons bench-failover image tilt-up delete-bootstrap-cluster lint format generate check-generated lock
.PHONY: apply-clusterstack delete-clusterstack apply-workload-cluster delete-workload-cluster \
	get-kubeconfig-workload-cluster create-workload-cluster-openstack delete-workload-cluster-openstack \
	demo-cluster-stacks bench-cluster-addons demo-waker bench-waker demo-web bench-web

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-34s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

install: $(INSTALLED) ## Install Ebbtide and its locked development tools into .venv

$(INSTALLED): pyproject.toml requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Ebbtide needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	@echo "Installing the Python packages into .venv, which takes a minute or more"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --require-hashes -r requirements/dev.txt
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation --editable .
	@# Or, where Python may write no bytecode, every command would compile the source anew.
	@$(BIN)/python -m compileall -q src
	@touch $@

demo: $(INSTALLED) ## Watch workloads, a database and servers sleep and wake in order
	@$(BIN)/python examples/demo.py

demo-waker: $(INSTALLED) ## Open a sleeping shop in your browser, and wake it with the button
	@$(BIN)/python examples/demo_waker.py $(ARGS)

demo-web: $(INSTALLED) ## Open the portal of a company with several teams
	@$(BIN)/python examples/demo_web.py $(ARGS)

demo-aws: $(INSTALLED) ## Watch six AWS services being built, on an emulator
	@$(BIN)/python examples/demo_aws.py

demo-openstack: $(INSTALLED) ## Watch servers and a load balancer grow and sleep, on OpenStack's own services
	@$(BIN)/python examples/demo_openstack.py

demo-addons: $(INSTALLED) ## Watch a workload cluster get its CNI, on a second local control plane
	@$(BIN)/python examples/demo_addons.py

demo-cluster-stacks: $(INSTALLED) ## Watch a cluster get its stack's add-ons, and upgrade them with its class
	@$(BIN)/python examples/demo_cluster_stacks.py

# A test on real servers waits for part of its time, so three workers keep two cores busy.
WORKERS := 3
# Every worker and every command would otherwise compile the tests and the source again.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest
# A test that hangs ends its worker after half an hour, and so fails with a traceback.
IN_PARALLEL = --numprocesses $(WORKERS) --dist loadgroup --no-loadscope-reorder \
	-o faulthandler_timeout=1800 -o faulthandler_exit_on_timeout=true
EVERY_MARKER := server or program or slow or installs or prometheus or browser or registry or node or chaos
# The node of make test-cluster needs root and cgroup v1.
HAS_NO_NODE = $(shell [ $$(id -u) != 0 ] || [ -e /sys/fs/cgroup/cgroup.controllers ] && echo yes)

test-unit: $(INSTALLED) ## Run the tests that need no server and no other program
	$(PYTEST) $(IN_PARALLEL) --numprocesses 2 -m "not ($(EVERY_MARKER))" $(ARGS)

test: $(INSTALLED) ## Run those, and each area's stories on real servers
	$(PYTEST) $(IN_PARALLEL) $(ARGS)

test-slow: $(INSTALLED) ## Run each area's faults and rare cases, the upgrade and the demos
	$(PYTEST) $(IN_PARALLEL) -m slow $(ARGS)

test-all: $(INSTALLED) ## Run every test, with a sample of the crash points and 20 faults of chaos
	$(if $(HAS_NO_NODE),@echo "Leaving out make test-cluster: its node needs root and cgroup v1." >&2)
	$(PYTEST) $(IN_PARALLEL) -m "$(if $(HAS_NO_NODE),not node)" --faults 20 $(ARGS)

coverage: $(INSTALLED) ## Run make test-all, and report which lines of the source it ran
	@$(MAKE) -s test-all ARGS="--cov --cov-report=term:skip-covered $(ARGS)"

test-crashes: $(INSTALLED) ## Stop the operator after every single write, in every area
	$(PYTEST) --numprocesses $(WORKERS) -m "" $(shell find tests -name test_crashes.py -o -name test_import.py) --every-crash-point $(ARGS)

test-installs: $(INSTALLED) ## Install from a wheel and from git (the last commit), and run each
	$(PYTEST) -m installs

test-monitoring: $(INSTALLED) ## Try the dashboards, alerts and idleness on a real Prometheus; needs Debian's
	$(PYTEST) -m prometheus tests/charts tests/reconcilers/schedules $(ARGS)

test-browser: $(INSTALLED) ## Try the waker's page and the portal in a browser; needs Debian's Chromium
	$(PYTEST) -m browser tests/web $(ARGS)

test-registry: $(INSTALLED) ## Download releases and charts from a real OCI registry; needs Debian's
	$(PYTEST) -m registry tests/reconcilers $(ARGS)

test-cluster: $(INSTALLED) ## Build the image and run the chart on a real node; needs root
	$(PYTEST) -m node tests/cluster $(ARGS)

CHAOS := --seeds 1 2 3 4 --faults 125

chaos: $(INSTALLED) ## Put all areas through random edits and 500 faults
	$(PYTEST) --exitfirst -m chaos tests/chaos $(CHAOS) $(ARGS)

bench: $(INSTALLED) ## Time 1,000 and 10,000 Deployments beside a bare client
	$(BIN)/python -m benchmarks.sleep_and_wake $(ARGS)

bench-load: $(INSTALLED) ## Run 10,000 Deployments, 1,000 schedules and 500 cloud objects at once
	$(BIN)/python -m benchmarks.load $(ARGS)

bench-aws: $(INSTALLED) ## Count the calls that 200 AWS objects cost, on an emulator
	$(BIN)/python -m benchmarks.aws_calls $(ARGS)

bench-sleep-targets: $(INSTALLED) ## Time 1,000 existing AWS resources beside a direct script
	$(BIN)/python -m benchmarks.sleep_targets $(ARGS)

bench-openstack: $(INSTALLED) ## Time 20 servers beside a direct script
	$(BIN)/python -m benchmarks.openstack_servers $(ARGS)

bench-addons: $(INSTALLED) ## Time one HelmOp to 50 clusters beside plain Helm
	$(BIN)/python -m benchmarks.addon_installs $(ARGS)

bench-cluster-addons: $(INSTALLED) ## Time a stack's add-ons on 50 clusters beside Helm and kubectl
	$(BIN)/python -m benchmarks.cluster_addons $(ARGS)

bench-waker: $(INSTALLED) ## Time the waker beside a bare handler, with 1,000 Services; needs wrk
	$(BIN)/python -m benchmarks.waker $(ARGS)

bench-web: $(INSTALLED) ## Measure the portal's overview of 2,000 namespaces
	$(BIN)/python -m benchmarks.portal $(ARGS)

bench-failover: $(INSTALLED) ## Time a standby's takeover on a real node; needs root
	$(BIN)/python -m benchmarks.failover $(ARGS)

image: ## Build the container image
	@hack/image.sh $(ARGS)

tilt-up: ## Edit, rebuild and redeploy with Tilt, on a kind cluster that it creates if need be
	@hack/tilt-up.sh $(ARGS)

delete-bootstrap-cluster: ## Delete that kind cluster
	@hack/delete-bootstrap-cluster.sh

apply-clusterstack: ## Apply the example ClusterStack, or CLUSTERSTACK_MANIFEST, to that cluster
	@hack/cluster-stacks.sh $@

delete-clusterstack: ## Delete that ClusterStack
	@hack/cluster-stacks.sh $@

apply-workload-cluster: ## Apply the example Cluster, or WORKLOAD_CLUSTER_MANIFEST
	@hack/cluster-stacks.sh $@

delete-workload-cluster: ## Delete that Cluster
	@hack/cluster-stacks.sh $@

create-workload-cluster-openstack: apply-workload-cluster ## The same as apply-workload-cluster, under CSPO's name

delete-workload-cluster-openstack: delete-workload-cluster ## The same as delete-workload-cluster, under CSPO's name

get-kubeconfig-workload-cluster: ## Write its kubeconfig to .workload-kubeconfig, or WORKLOAD_KUBECONFIG
	@hack/cluster-stacks.sh $@

lint: $(INSTALLED) ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED) ## Format the code
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

GENERATED := docs/reference $(addprefix charts/ebbtide/,areas dashboards argocd-health.yaml)
INTO := .

generate: $(INSTALLED) ## Write the reference pages, and the chart's CRDs, roles and dashboards
	@cd $(INTO) && rm -rf $(GENERATED) && mkdir -p docs charts/ebbtide/dashboards
	@$(BIN)/python -m ebbtide.controlplane.reference examples $(INTO)/docs/reference
	@$(BIN)/python -m hack.chart $(INTO)/charts/ebbtide
	@$(BIN)/python -m hack.dashboards $(INTO)/charts/ebbtide/dashboards

check-generated: $(INSTALLED) ## Fail if a generated file is stale
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(MAKE) -s generate INTO="$$fresh" \
		&& for path in $(GENERATED); do \
			diff -ru $$path "$$fresh/$$path" || { echo "$$path is stale: run make generate"; exit 1; }; \
		done

LOCK := uv pip compile --quiet --universal --generate-hashes --no-header --python-version 3.11
LOCK_PART := $(LOCK) --no-annotate --constraint requirements/dev.txt

lock: $(INSTALLED) ## Lock the dependencies anew; ARGS=--upgrade takes newer ones
	$(BIN)/$(LOCK) pyproject.toml --all-extras --group dev -o requirements/dev.txt $(ARGS)
	$(BIN)/$(LOCK_PART) pyproject.toml -o requirements/runtime.txt
	$(BIN)/$(LOCK_PART) pyproject.toml --extra sandbox -o requirements/sandbox.txt
	$(BIN)/$(LOCK_PART) --group build -o requirements/build.txt
	$(BIN)/$(LOCK) --no-annotate --group emulator -o src/ebbtide/sandbox/ministack.txt $(ARGS)
	$(BIN)/$(LOCK) --no-annotate --group moto -o src/ebbtide/sandbox/moto.txt $(ARGS)
	$(BIN)/$(LOCK) --no-annotate --group openstack -o src/ebbtide/sandbox/openstack/requirements.txt $(ARGS)
