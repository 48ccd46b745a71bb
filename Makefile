# QGIS=conda, apt or /path/to/python3 chooses the QGIS; oldest or newest, libraries without it.
# ARGS is passed on to the program. Environments live outside the checkout and serve every clone.
export RBNC_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rbnc
PYTHON = bash scripts/qgis-python
OPTIONAL = jinja2 matplotlib scipy scikit-learn
LINTERS = ruff==0.17.8 mypy==2.5.0 bandit==1.9.4 import-linter==2.18 numpy==2.4.6 \
	detect-secrets==1.5.0 PyQt6==6.9.1
LINT = $(RBNC_CACHE)/lint-$(firstword $(shell echo $(LINTERS) | cksum))
SHIPPED = __init__.py algorithms rbnc_plugin

.PHONY: demo test lint zip install bench accuracy reproduce

demo:
	$(PYTHON) -m rbnc.scripts.demo $(ARGS)

test:
	EXTRAS="pytest>=7 hypothesis distributed $(OPTIONAL)" $(PYTHON) -m pytest $(ARGS)

bench:
	EXTRAS="opencv-python-headless $(OPTIONAL)" $(PYTHON) -m benchmarks $(ARGS)

accuracy:
	$(PYTHON) -m benchmarks.first_clicks
	$(PYTHON) -m benchmarks.accuracy
	EXTRAS="$(OPTIONAL)" $(PYTHON) -m benchmarks.series_accuracy

reproduce:
	EXTRAS="$(OPTIONAL)" $(PYTHON) -m benchmarks.reproduce $(ARGS)

zip:
	python3 scripts/package.py zip

install:
	python3 scripts/package.py install $(ARGS)

# mypy and import-linter take a package's name from its folder, so they see the checkout through a link.
lint: $(LINT)/bin/mypy
	$(LINT)/bin/ruff check .
	$(LINT)/bin/ruff format --check .
	$(LINT)/bin/bandit --quiet --recursive $(SHIPPED)
	$(LINT)/bin/detect-secrets-hook $$(git ls-files $(SHIPPED) metadata.txt resources docs '*.md')
	$(LINT)/bin/python scripts/qt6_names.py algorithms rbnc_plugin
	link=$$(mktemp -d) && trap 'rm -r "$$link"' EXIT && ln -s "$(CURDIR)" "$$link/rbnc" && \
		cd "$$link" && "$(LINT)/bin/lint-imports" --no-cache --no-logo rbnc/pyproject.toml && \
		"$(LINT)/bin/mypy" --config-file rbnc/pyproject.toml \
		--cache-dir "$(CURDIR)/.mypy_cache" $(addprefix rbnc/,$(SHIPPED) scripts) && \
		cp rbnc/tests/typed_script.py . && "$(LINT)/bin/mypy" --config-file rbnc/pyproject.toml \
		--cache-dir "$(CURDIR)/.mypy_cache/script" typed_script.py

$(LINT)/bin/mypy:
	python3 -m venv $(LINT)
	$(LINT)/bin/pip install --quiet --disable-pip-version-check $(LINTERS)
