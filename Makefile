EXTENSION = managed_models
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

MODULE_big = managed_models
OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c src/*/*.c src/*/*/*.c))
PG_CPPFLAGS = -Isrc
PG_CFLAGS += -MMD -MP
SHLIB_LINK = -lcurl -lcrypto

# The install script, in the order in which its parts need one another.
SCRIPT_PARTS = \
	schemas \
	versions \
	environments

DATA_built = $(EXTENSION)--$(EXTVERSION).sql

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --inputdir=test

EXTRA_CLEAN = $(OBJS:.o=.d) .build

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(DATA_built): $(SCRIPT_PARTS:%=src/sql/%.sql) Makefile
	cat $(filter %.sql,$^) > $@

-include $(OBJS:.o=.d)
