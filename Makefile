# make, make install, make uninstall, make installcheck and make clean are
# PGXS's own.  The targets below install what they need and work on a private
# copy of PostgreSQL.  All of them take PG_CONFIG=/path/to/pg_config.
#
#   make demo      run a small pipeline on a throwaway server
#   make psql      open psql on a throwaway server
#   make test      run every test; scripts/test lists its options
#   make torture   inject TORTURE_FAULTS faults among TORTURE_JOBS jobs
#   make fuzz      run each fuzz target for FUZZ_SECONDS
#   make bench     run the benchmarks
#   make lint      run the linters
#   make format    lay out the C code
#   make dist      make the archive for PGXN

PG_CONFIG ?= pg_config
export PG_CONFIG

here := $(dir $(firstword $(MAKEFILE_LIST)))
tools := demo psql test torture fuzz bench lint format dist

# The tools must start on a machine that has no PostgreSQL yet.
ifneq ($(filter-out $(tools),$(or $(MAKECMDGOALS),all)),)

sources = $(sort $(patsubst $(here)%,%,$(wildcard $(addprefix $(here),$(1)))))

EXTENSION = asyncpool
MODULE_big = asyncpool
OBJS := $(patsubst %.c,%.o,$(call sources,src/*.c src/*/*.c))
DATA = sql/asyncpool--1.0.sql
DATA_built = sql/asyncpool--1.0--1.1.sql
PG_CPPFLAGS = -I$(here)src

# A build with assertions, ours or the server's, also checks the scheduler's
# invariants whenever it releases the lock.
server_asserts := $(shell grep -s 'define USE_ASSERT_CHECKING 1' \
	"$$($(PG_CONFIG) --includedir-server 2>/dev/null)/pg_config.h")
invariants := $(if $(CHECK)$(server_asserts),$(call sources,test/unit/invariants.c))
OBJS += $(invariants:.c=.o)
PG_CPPFLAGS += $(if $(invariants),-DAP_CHECK_INVARIANTS -I$(here)test/unit)

REGRESS := $(basename $(notdir $(filter-out sql/asyncpool--%,$(call sources,sql/*.sql))))
REGRESS_OPTS = --load-extension=asyncpool --encoding=UTF8 --no-locale
ISOLATION := $(basename $(notdir $(call sources,specs/*.spec)))
ISOLATION_OPTS := $(REGRESS_OPTS)
TAP_TESTS = 1

# Nothing here gains from being inlined by the JIT compiler.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs 2>/dev/null)
ifeq ($(wildcard $(PGXS)),)
$(error "$(PG_CONFIG)" does not lead to PostgreSQL's server development files. \
	Install postgresql-server-dev-NN (Debian, Ubuntu) or postgresqlNN-devel, \
	or set PG_CONFIG. "make demo" and "make test" install what they need)
endif
include $(PGXS)
include $(here)scripts/toolchain.mk
include $(here)scripts/unit.mk

PG_PROVE_FLAGS += -I t/lib
installcheck: export ASYNCPOOL_OLD_BINDIR ?= $(bindir)

$(OBJS): $(call sources,src/*.h src/*/*.h) | objdirs

$(DATA_built): $(addprefix $(here),$(call sources,sql/1.1/*.sql)) | objdirs
	awk 'FNR == 1 && NR > 1 { print "" } 1' $^ >$@

# Two builds must not share memory, so each knows a checksum of its sources.
all_sources := $(addprefix $(here),$(call sources,src/*.c src/*/*.[ch]))
build_flag = -DAP_BUILD=$(firstword $(shell cat $(all_sources) | cksum))U
src/shared/segment.o: override CPPFLAGS += $(build_flag)
src/shared/segment.o: $(all_sources)

# A build outside the source tree starts without these.
.PHONY: objdirs
objdirs:
	@mkdir -p $(sort $(dir $(OBJS))) sql test/unit

endif

.PHONY: $(tools)

test fuzz lint format dist:
	@$(here)scripts/$@

demo:
	@$(here)scripts/with-server $(here)demo/run

psql:
	@$(here)scripts/with-server psql

bench:
	@$(here)bench/run

torture: export TORTURE_FAULTS ?= 200
torture: export TORTURE_JOBS ?= 1000000
torture:
	@TESTS=t/090_torture.pl TEST_TIMEOUT=0 VERBOSE=1 $(here)scripts/test
