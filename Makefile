EXTENSION = idgen
top := $(dir $(firstword $(MAKEFILE_LIST)))
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(top)idgen.control)
# The version before this one.
RELEASED = 1.1.0

# Sorted, and relative to the top even in an out-of-tree build.
files = $(sort $(patsubst $(top)%,%,$(wildcard $(addprefix $(top),$(1)))))

MODULE_big = idgen
OBJS = $(patsubst %.cpp,%.o,$(call files,src/core/*.cpp src/pg/*.cpp src/pg/*/*.cpp))
DATA = $(call files,src/sql/versions/idgen--*.sql)
DATA_built = idgen--$(EXTVERSION).sql idgen.sql idgen-switch-to-sql.sql idgen-switch-to-extension.sql
REGRESS = $(basename $(notdir $(call files,sql/*.sql)))
REGRESS_OPTS = --load-extension=idgen
EXTRA_CLEAN = $(OBJS:.o=.d) build

# An exception would take the server down. Every visible symbol is looked up when a session loads
# the library. Add flags, such as -Werror, with COPT.
PG_CXXFLAGS = -std=c++20 -fno-exceptions -fno-rtti -fno-plt -fvisibility=hidden \
	-Wextra -Wno-unused-parameter -MMD -MP $(COPT)
PG_CPPFLAGS = -I$(top)src -isystem $(includedir_server)

# PGXS would compile bitcode without these flags, and there is nothing for JIT to gain.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))

ifeq ($(PGXS),)
all install:
	$(error $(PG_CONFIG) finds no PGXS; install PostgreSQL's server headers, or set PG_CONFIG)
else
include $(PGXS)
-include $(OBJS:.o=.d) $(top)src/ctl/ctl.mk
endif

# Not targets named after the folders, which an out-of-tree build would find among the sources.
$(OBJS): | object-folders
.PHONY: object-folders
object-folders:
	@mkdir -p $(sort $(dir $(OBJS)))

include $(top)src/sql/sql.mk

# Rewrites the manual's descriptions of idgenctl's options. No build does this by itself.
.PHONY: usage
usage: $(top)docs/usage.awk idgenctl.1 $(top)docs/idgenctl.md
	page=$$(awk -f $^) && printf '%s\n' "$$page" >$(top)docs/idgenctl.md

# Each of these installs the packages that it lacks, and uses throw-away servers only.
.PHONY: demo psql demo-cluster test torture bench
demo psql demo-cluster test torture bench:
	+@PG_CONFIG='$(PG_CONFIG)' $(top)test/bin/make-target $@

# Packages are made from what is committed.
.PHONY: dist deb
dist:
	rm -rf build/dist && mkdir -p build/dist
	git archive HEAD | tar -x -C build/dist
	$(MAKE) -C build/dist idgen.sql SCHEMA=idgen
	git archive --prefix=idgen-$(EXTVERSION)/ --add-file=build/dist/idgen.sql \
		--output=idgen-$(EXTVERSION).zip HEAD

deb:
	test/bin/need build ctl package
	rm -rf build/deb && mkdir -p build/deb/source
	git archive HEAD | tar -x -C build/deb/source
	cd build/deb/source && pg_buildext updatecontrol && \
		MAKEFLAGS=-j$$(nproc) DEB_BUILD_OPTIONS=nocheck \
		dpkg-buildpackage --build=binary --no-sign -Pnocheck
	@ls build/deb/*.deb
