# Adjusts the compiler and flags that PGXS hands down.

ifneq ($(filter 9.% 10 11 12 13 14,$(MAJORVERSION)),)
$(error asyncpool needs PostgreSQL 15 or later, but "$(PG_CONFIG)" belongs to $(VERSION))
endif

# A server built elsewhere, as conda-forge's is, may name a compiler, a warning
# and a header that this machine lacks.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
endif
ifneq ($(shell $(CC) -Wmissing-variable-declarations -fsyntax-only -xc /dev/null 2>&1),)
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif
override CPPFLAGS += -idirafter $(here)scripts/include

# From 16 on PGXS hides our symbols, which makes calls between our files direct.
# The headers of 15 do not mark what must stay visible, so bind locally instead.
ifeq ($(MAJORVERSION)-$(PORTNAME),15-linux)
override CFLAGS += -fno-semantic-interposition
override LDFLAGS_SL += -Wl,-Bsymbolic
endif

# The library needs nothing but the server that loads it.
rpath =

SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer -g -U_FORTIFY_SOURCE

ifeq ($(CHECK),assert)
override CFLAGS += -DUSE_ASSERT_CHECKING
else ifeq ($(CHECK),sanitize)
override CFLAGS += -DUSE_ASSERT_CHECKING $(SANITIZE)
else ifneq ($(CHECK),)
$(error CHECK must be "assert" or "sanitize")
endif

# For tools that parse the sources themselves.
.PHONY: print-cppflags
print-cppflags:
	@echo $(CPPFLAGS) $(build_flag)
