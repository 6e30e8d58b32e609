EXTENSION = managed_models
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

MODULE_big = managed_models
OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c src/*/*.c src/*/*/*.c))
PG_CPPFLAGS = -Isrc -DMM_VERSION=\"$(EXTVERSION)\"
PG_CFLAGS += -MMD -MP
SHLIB_LINK = -lcurl -lcrypto

# Each src/sql/update-VERSION.sql leads from that release straight to this one.
RELEASES = $(patsubst src/sql/update-%.sql,%,$(wildcard src/sql/update-*.sql))
SCRIPT_PARTS = $(wildcard src/sql/*.sql src/sql/*/*.sql)
DATA_built = $(EXTENSION)--$(EXTVERSION).sql $(RELEASES:%=$(EXTENSION)--%--$(EXTVERSION).sql)

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test

EXTRA_CLEAN = $(OBJS:.o=.d) .build

# Nothing here is worth inlining into a query, and bitcode would need clang.
override with_llvm = no

PG_CONFIG ?= pg_config
PYTHON ?= /usr/bin/python3
export PG_CONFIG PYTHON

# These install the packages that they need, so they must start without PGXS.
# test/README.md describes them; ARGS goes to the program behind each.
TASKS = demo demo-shards test test-snowflake lint fuzz fuzz-models fuzz-replies soak bench sanitize dist deb

ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
endif

# An extension's script cannot include files, so each line "\ir FILE" is replaced by the file.
EXPAND = awk 'function expand(file, line) { \
	while ((getline line < file) > 0) \
		if (sub(/^\\ir /, "src/sql/", line)) expand(line); else print line; \
	if (close(file) != 0) { print "cannot read " file > "/dev/stderr"; exit 1 } \
} BEGIN { expand(ARGV[1]) }'

$(EXTENSION)--$(EXTVERSION).sql: src/sql/install.sql $(SCRIPT_PARTS)
	$(EXPAND) $< > $@

$(EXTENSION)--%--$(EXTVERSION).sql: src/sql/update-%.sql $(SCRIPT_PARTS)
	$(EXPAND) $< > $@

$(OBJS): $(EXTENSION).control

-include $(OBJS:.o=.d)

.PHONY: $(TASKS)

demo:
	@test/tools/require
	@$(PYTHON) test/tools/scratch --preload test/tools/demo

demo-shards:
	@test/tools/require
	@$(PYTHON) test/tools/demo-shards

test:
	@test/tools/require test deb
	$(PYTHON) -m pytest test --numprocesses=auto --dist=loadfile $(ARGS)

test-snowflake:
	@test/tools/require test
	$(PYTHON) -m pytest test/snowflake/real_account.py $(ARGS)

lint:
	@test/tools/require lint
	$(PYTHON) test/tools/lint $(ARGS)

fuzz:
	@test/tools/require
	$(PYTHON) test/tools/fuzz $(ARGS)

fuzz-models:
	@test/tools/require
	$(PYTHON) test/tools/fuzz-models $(ARGS)

fuzz-replies:
	@test/tools/require test
	$(PYTHON) test/tools/fuzz-replies $(ARGS)

soak:
	@test/tools/require
	$(PYTHON) test/tools/soak $(ARGS)

bench:
	@test/tools/require
	@PYTHONPATH=test $(PYTHON) -m bench $(ARGS)

sanitize:
	SANITIZE=1 $(MAKE) test

dist:
	git archive --prefix=$(EXTENSION)-$(EXTVERSION)/ --output=$(EXTENSION)-$(EXTVERSION).zip HEAD

deb:
	@test/tools/require deb
	+test/tools/make-deb $(EXTVERSION)
