# idgenctl. The Makefile includes this after PGXS. It is an ordinary program, with exceptions, so it
# shares no flags with the module.

# All but main.cpp compile as one unit, three times faster than apart: the time goes on headers.
CTL_PARTS = $(filter-out src/ctl/main.cpp,$(call files,src/ctl/*.cpp))
CTL_OBJS = src/ctl/main.o src/ctl/parts.o
CTL_CPPFLAGS = -I$(includedir) $(CPPFLAGS) -DIDGEN_VERSION='"$(EXTVERSION)"' \
	-DIDGEN_BINDIR='"$(bindir)"'
# It only ever waits for servers, so compile time matters more than optimization.
CTL_CXXFLAGS = -std=c++20 -O1 -pthread -Wall -Wextra -fstack-protector-strong $(COPT)

ctl_missing := $(shell for header in libpq-fe.h CLI/Version.hpp nlohmann/json_fwd.hpp; do \
	$(CXX) $(CTL_CPPFLAGS) -E -x c++ -include $$header /dev/null >/dev/null 2>&1 || echo $$header; \
	done)

ifeq ($(ctl_missing),)
all: idgenctl
install: install-ctl
else
all: skip-ctl
endif
uninstall: uninstall-ctl
clean: clean-ctl
.PHONY: skip-ctl install-ctl uninstall-ctl clean-ctl

skip-ctl:
	@echo 'Building without idgenctl, which needs libpq, CLI11 and nlohmann-json: $(ctl_missing) not found.'

idgenctl: $(CTL_OBJS)
	$(CXX) $(CTL_CXXFLAGS) $^ $(LDFLAGS) $(libpq) -o $@

ctl_compile = $(CXX) $(CTL_CPPFLAGS) $(CTL_CXXFLAGS) -MMD -MP -c -o $@

src/ctl/main.o: src/ctl/main.cpp $(top)idgen.control
	@$(MKDIR_P) $(@D)
	$(ctl_compile) $<

src/ctl/parts.o: $(CTL_PARTS)
	@$(MKDIR_P) $(@D)
	$(ctl_compile) $(addprefix -include $(top),$(filter-out $(firstword $(CTL_PARTS)),$(CTL_PARTS))) $<

install-ctl: idgenctl
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(INSTALL_PROGRAM) idgenctl '$(DESTDIR)$(bindir)/idgenctl'

uninstall-ctl:
	rm -f '$(DESTDIR)$(bindir)/idgenctl'

clean-ctl:
	rm -f idgenctl $(CTL_OBJS) $(CTL_OBJS:.o=.d)

-include $(CTL_OBJS:.o=.d)
