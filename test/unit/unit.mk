# Builds and runs the tests of src/core, and of those parts of idgenctl that need no server, under
# AddressSanitizer and UndefinedBehaviorSanitizer.
PG_CONFIG ?= pg_config

ctl_parts := copy/dump_reader db/conninfo db/identifier db/sql fleet/shard_names rebalance/by_size \
	script/psql_messages script/scan script/script \
	util/file util/interrupt util/stall util/text util/version
sources := $(wildcard src/core/*.cpp test/unit/*_test.cpp) $(ctl_parts:%=src/ctl/%.cpp)
objects := $(sources:%.cpp=build/unit/%.o)
libdir := $(shell $(PG_CONFIG) --libdir)
flags := -std=c++20 -g -Wall -Wextra -fsanitize=address,undefined -fno-sanitize-recover=all \
	-D_GLIBCXX_ASSERTIONS -Isrc $(COPT)

.PHONY: run
run: build/unit/tests
	$< --gtest_brief=1

build/unit/tests: $(objects)
	$(CXX) $(flags) $^ -lgtest_main -lgtest -pthread -L$(libdir) -Wl,-rpath,$(libdir) -lpq -o $@

build/unit/src/ctl/db/conninfo.o: flags += -I$(shell $(PG_CONFIG) --includedir)
build/unit/src/ctl/util/version.o: flags += -DIDGEN_VERSION='"0"'

build/unit/%.o: %.cpp
	mkdir -p $(@D)
	$(CXX) $(flags) -MMD -MP -c $< -o $@

-include $(objects:.o=.d)
