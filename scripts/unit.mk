# Builds test/unit/NAME.bin from a test_NAME.c or fuzz_NAME.c, the parts of
# src that need no server, and the support code in test/unit.

serverless := src/scheduler/* src/sizing/* src/calendar/cron_*
unit_mains := $(call sources,test/unit/test_*.c test/unit/fuzz_*.c)
unit_shared := $(filter-out $(unit_mains),$(call sources,$(serverless:=.c) test/unit/*.c))
unit_headers := $(call sources,$(serverless:=.h) test/unit/*.h)
unit_flags = $(CPPFLAGS) -DFRONTEND -DUSE_ASSERT_CHECKING -UNDEBUG $(SANITIZE)
unit_libs = -L$(pkglibdir) -L$(libdir) -lpgcommon -lpgport -lm

%.unit.o: %.c $(unit_headers) | objdirs
	$(CC) $(CFLAGS) $(unit_flags) -c -o $@ $<

test/unit/test_%.bin: test/unit/test_%.unit.o $(unit_shared:.c=.unit.o)
	$(CC) $(SANITIZE) -o $@ $^ $(unit_libs)

test/unit/fuzz_%.bin: test/unit/fuzz_%.c $(unit_shared) $(unit_headers) | objdirs
	clang -O1 -fwrapv -fno-strict-aliasing -fsanitize=fuzzer $(unit_flags) \
		-o $@ $(filter %.c,$^) $(unit_libs)

clean: clean-unit

.PHONY: clean-unit
clean-unit:
	rm -f src/*/*.unit.o test/unit/*.unit.o test/unit/*.bin
