# Builds a program for each *_fuzz.cpp, under libFuzzer and the sanitizers. test/bin/fuzz runs them.
CLANGXX ?= clang++

ctl_parts := copy/dump_reader fleet/shard_names script/psql_messages script/scan util/text
objects := $(patsubst %.cpp,build/fuzz/%.o,$(wildcard src/core/*.cpp) $(ctl_parts:%=src/ctl/%.cpp))
flags := -std=c++20 -g -Wall -Wextra -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	-D_GLIBCXX_ASSERTIONS -Isrc $(COPT)

build/fuzz/%/fuzzer: build/fuzz/test/unit/%_fuzz.o $(objects)
	mkdir -p $(@D)/corpus
	$(CLANGXX) $(flags) $^ -o $@

build/fuzz/%.o: %.cpp
	mkdir -p $(@D)
	$(CLANGXX) $(flags) -MMD -MP -c $< -o $@

.SECONDARY:
-include $(objects:.o=.d) $(wildcard build/fuzz/test/unit/*.d)
