# Builds and runs the tests of src/core, under AddressSanitizer and UndefinedBehaviorSanitizer.
objects := $(patsubst %.cpp,build/unit/%.o,$(wildcard src/core/*.cpp test/unit/*_test.cpp))
flags := -std=c++20 -g -Wall -Wextra -fsanitize=address,undefined -fno-sanitize-recover=all \
	-D_GLIBCXX_ASSERTIONS -Isrc $(COPT)

.PHONY: run
run: build/unit/tests
	$< --gtest_brief=1

build/unit/tests: $(objects)
	$(CXX) $(flags) $^ -lgtest_main -lgtest -pthread -o $@

build/unit/%.o: %.cpp
	mkdir -p $(@D)
	$(CXX) $(flags) -MMD -MP -c $< -o $@

-include $(objects:.o=.d)
