.DEFAULT_GOAL := help
.PHONY: help up down demo status logs password sql airflow retry accept unload reload remove user \
	backup restore worker cluster image local \
	test-dags venv upgrade-test test test-slow test-faults bench lint lock

# Taken as typed: make must not expand a $ in a query or a feed's name.
# In two steps, because macOS's Make 3.81 ignores `override` and `export` on one line.
$(foreach name,Q ARGS FEED ID SERVICE FROM LOGIN ROLE,$(eval override $(name) := $$(value $(name)))$(eval export $(name)))

help: ## List these commands
	@scripts/help

up: ## Start the stack, or apply changed settings (WORKERS=3 for more workers)
	@scripts/up

down: ## Stop the stack; all data is kept
	@scripts/down

demo: ## Drop a few sample files and show the rows
	@scripts/demo

status: ## Show services, slots, feeds and failures; fails if something needs attention
	@scripts/status

logs: ## Follow the services' logs (SERVICE=worker for one)
	@scripts/compose logs --follow --tail 100 $$SERVICE

password: ## Print the UI's admin password (FOR=reader: the warehouse's read-only login)
	@scripts/password

sql: ## Query the warehouse: Q='select 1' prints CSV; without Q, psql
	@scripts/sql

airflow: ## Run Airflow's command line: ARGS='dags list'
	@scripts/run airflow

retry: ## Send a feed's quarantined files round again: FEED=name
	@scripts/run python -m dropflow retry -- "$${FEED:?name a feed: make retry FEED=name}"

accept: ## Load a file that is held on a doubt, or a duplicate: ID=its load_id
	@scripts/run python -m dropflow accept -- "$${ID:?name a file: make accept ID=12}"

unload: ## Take one appended load back out: ID=its load_id
	@scripts/run python -m dropflow unload -- "$${ID:?name a load: make unload ID=12}"

reload: ## Rebuild a feed's table from its archive, under today's settings: FEED=name
	@scripts/run python -m dropflow reload --confirm="$${CONFIRM:-}" -- "$${FEED:?name a feed: make reload FEED=name}"

remove: ## Retire a feed, and keep its data: FEED=name
	@scripts/run python -m dropflow remove --confirm="$${CONFIRM:-}" -- "$${FEED:?name a feed: make remove FEED=name}"

user: ## Create a login: LOGIN=name, and ROLE=Viewer (default), User, Op or Admin, or FEED=name for a sender
	@scripts/run python -m dropflow user --role="$${ROLE:-}" --feed="$${FEED:-}" -- "$${LOGIN:?name the login: make user LOGIN=name}"

backup: ## Write the databases, secrets, settings and data/ to one archive in backups/
	@scripts/backup

restore: ## Bring a backup back: FROM=its archive
	@scripts/restore

worker: ## On a second host: run workers that join the stack
	@scripts/worker

cluster: ## Prepare the Kubernetes cluster that KUBE_CONTEXT names, and keep limited logins to it
	@scripts/cluster

image: ## Build the image of the tasks' pods, with the DAGs and plugins (PUSH=yes pushes it)
	@scripts/image

local: ## Run the stack with no Docker, in the foreground
	@scripts/local

test-dags: ## Check that every DAG imports, and run your own tests (ARGS go to pytest)
	@scripts/test-dags

venv: ## Make .venv/ with the stack's packages, for your editor
	@scripts/editor-venv

upgrade-test: ## Rehearse a move to another Airflow, on a copy: AIRFLOW_VERSION=x
	@scripts/upgrade-test

test: ## Run Dropflow's own tests, on a throwaway stack (ARGS go to pytest)
	@scripts/test

test-slow: ## Run the tests that need stacks of their own: restore, upgrade, scaling, install
	@scripts/test -m slow

test-faults: ## Drop files while a seeded schedule does harm, then check every row (ARGS=--help)
	@scripts/test-faults

bench: ## Measure Dropflow beside stock Airflow (ARGS=--help)
	@scripts/bench

lint: ## Run ruff, mypy, shellcheck and the import rules
	@scripts/lint

lock: ## Resolve requirements/*.in into the lock files
	@scripts/lock
