EXTENSION = managed_models
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

MODULE_big = managed_models
OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c src/*/*.c src/*/*/*.c))
PG_CPPFLAGS = -Isrc -DMM_VERSION=\"$(EXTVERSION)\"
PG_CFLAGS += -MMD -MP
SHLIB_LINK = -lcurl -lcrypto

# The install script, in the order in which its parts need one another.
SCRIPT_PARTS = \
	schemas \
	models \
	versions \
	capture \
	environments \
	lifecycle \
	refresh \
	outbox \
	targets \
	snowflake_ddl \
	status \
	audits \
	table_diff \
	health

DATA_built = $(EXTENSION)--$(EXTVERSION).sql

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
TASKS = demo test test-snowflake lint fuzz fuzz-models fuzz-replies soak bench sanitize dist deb

ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
endif

$(DATA_built): $(SCRIPT_PARTS:%=src/sql/%.sql) Makefile
	cat $(filter %.sql,$^) > $@

-include $(OBJS:.o=.d)

.PHONY: $(TASKS)

demo:
	@test/require
	@$(PYTHON) test/scratch --preload test/demo/run

test:
	@test/require test deb
	$(PYTHON) -m pytest test --numprocesses=auto --dist=loadfile $(ARGS)

test-snowflake:
	@test/require test
	$(PYTHON) -m pytest test/snowflake/real_account.py $(ARGS)

lint:
	@test/require lint
	$(PYTHON) test/lint $(ARGS)

fuzz:
	@test/require
	$(PYTHON) test/fuzz $(ARGS)

fuzz-models:
	@test/require
	$(PYTHON) test/fuzz-models $(ARGS)

fuzz-replies:
	@test/require test
	$(PYTHON) test/fuzz-replies $(ARGS)

soak:
	@test/require
	$(PYTHON) test/soak $(ARGS)

bench:
	@test/require
	@PYTHONPATH=test $(PYTHON) -m bench $(ARGS)

sanitize:
	SANITIZE=1 $(MAKE) test

dist:
	git archive --prefix=$(EXTENSION)-$(EXTVERSION)/ --output=$(EXTENSION)-$(EXTVERSION).zip HEAD

deb:
	@test/require deb
	+test/make-deb $(EXTVERSION)
