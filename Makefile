.DEFAULT_GOAL := help
.PHONY: help up down demo status logs password sql airflow retry unload local test lint lock

# Taken as typed: make must not expand a $ in a query or a feed's name.
$(foreach name,Q ARGS FEED ID SERVICE FROM,$(eval override export $(name) := $$(value $(name))))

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

unload: ## Take one appended load back out: ID=its load_id
	@scripts/run python -m dropflow unload -- "$${ID:?name a load: make unload ID=12}"

local: ## Run the stack with no Docker, in the foreground
	@scripts/local

test: ## Run all tests, on a throwaway stack (ARGS go to pytest)
	@scripts/test

lint: ## Run ruff, mypy and the import rules
	@scripts/lint

lock: ## Resolve requirements/*.in into the lock files
	@scripts/lock
