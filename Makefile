# Every target installs the toolchain first if it is missing (see tools/env).
ENV := tools/env
JOBS ?= $(shell nproc)
FUZZERS ?= avro json kafka postgres postgres_values protobuf statements

.PHONY: run build test sanitize lint format bench compat fuzz clean

run: build
	exec build/release/bin/weir serve $(ARGS)

build: build/release/build.ninja
	$(ENV) cmake --build --preset release --parallel $(JOBS) --target weir

test: build/release/build.ninja
	$(ENV) cmake --build --preset release --parallel $(JOBS)
	$(ENV) ctest --preset release --parallel $(JOBS)
	$(ENV) pytest -q --numprocesses $$(($(JOBS) + 1)) --dist loadfile --no-loadscope-reorder $(ARGS)

sanitize: build/sanitize/build.ninja
	$(ENV) cmake --build --preset sanitize --parallel $(JOBS)
	$(ENV) ctest --preset sanitize --parallel $(JOBS)

lint: build/sanitize/build.ninja
	$(ENV) python tools/lint.py

format:
	$(ENV) python tools/lint.py --fix

bench: build
	$(ENV) python -m bench $(ARGS)

compat: build
	$(ENV) pytest -q -rP --show-capture=stdout tests/compat $(ARGS)

fuzz: build/release/build.ninja
	$(ENV) cmake --build --preset release --parallel $(JOBS) --target $(FUZZERS:=_fuzzer)
	for name in $(FUZZERS); do \
	  mkdir -p build/fuzz/$$name/corpus && rm -rf build/fuzz/$$name/weir-data-* && \
	  (cd build/fuzz/$$name && ../../release/bin/$${name}_fuzzer -max_total_time=20 -timeout=10 \
	    -max_len=8192 -print_funcs=0 -print_final_stats=1 $(ARGS) corpus) || exit; \
	done

clean:
	rm -rf build

build/%/build.ninja: environment.yml CMakePresets.json
	$(ENV) cmake --preset $* --fresh
