# idgenctl. The Makefile includes this after PGXS. It is an ordinary program, with exceptions, so it
# shares no flags with the module.

CTL_OBJS = $(patsubst %.cpp,%.o,$(call files,src/ctl/*.cpp src/ctl/*/*.cpp))
CTL_CPPFLAGS = -I$(top)src -I$(includedir) $(CPPFLAGS)
# It only ever waits for servers, so compile time matters more than optimization.
CTL_CXXFLAGS = -std=c++20 -Og -pthread -Wall -Wextra -fstack-protector-strong $(COPT)

# man and bash-completion look in the folder "share" beside each folder of programs on PATH.
CTL_SHAREDIR = $(bindir)/../share
ctl_man_dir = $(DESTDIR)$(CTL_SHAREDIR)/man/man1
ctl_bash_dir = $(DESTDIR)$(CTL_SHAREDIR)/bash-completion/completions

ctl_missing := $(shell for header in libpq-fe.h CLI/Version.hpp nlohmann/json_fwd.hpp; do \
	$(CXX) $(CTL_CPPFLAGS) -E -x c++ -include $$header /dev/null >/dev/null 2>&1 || echo $$header; \
	done)

ifeq ($(ctl_missing),)
all: idgenctl idgenctl.1 idgenctl.bash
install: install-ctl
else
all: skip-ctl
endif
uninstall: uninstall-ctl
clean: clean-ctl
.PHONY: skip-ctl install-ctl uninstall-ctl clean-ctl

skip-ctl:
	@echo 'Building without idgenctl, which needs libpq, CLI11 and nlohmann-json: $(ctl_missing) not found.'

# A prefix with its own iconv, such as conda's, hides the C library's header.
idgenctl: $(CTL_OBJS)
	$(CXX) $(CTL_CXXFLAGS) $^ $(LDFLAGS) $(libpq) $(if $(wildcard $(libdir)/libiconv.*),-liconv) -o $@

idgenctl.1: idgenctl
	$(<D)/idgenctl --man-page >$@

idgenctl.bash: idgenctl
	$(<D)/idgenctl --bash-completion >$@

src/ctl/standard.h.gch: src/ctl/standard.h
	@$(MKDIR_P) $(@D)
	$(CXX) $(CTL_CPPFLAGS) $(CTL_CXXFLAGS) -x c++-header -c -o $@ $<

$(CTL_OBJS): %.o: %.cpp src/ctl/standard.h.gch
	@$(MKDIR_P) $(@D)
	$(CXX) $(CTL_CPPFLAGS) $(CTL_CXXFLAGS) -I$(top). -include src/ctl/standard.h -MMD -MP -c -o $@ $<

# Only these two files differ between versions and installations, so a cache can reuse the rest.
src/ctl/util/version.o: private CTL_CPPFLAGS += -DIDGEN_VERSION='"$(EXTVERSION)"'
src/ctl/util/version.o: $(top)idgen.control
src/ctl/util/process.o: private CTL_CPPFLAGS += -DIDGEN_BINDIR='"$(bindir)"'

install-ctl: idgenctl idgenctl.1 idgenctl.bash
	$(MKDIR_P) '$(DESTDIR)$(bindir)' '$(ctl_man_dir)' '$(ctl_bash_dir)'
	$(INSTALL_PROGRAM) idgenctl '$(DESTDIR)$(bindir)/idgenctl'
	$(INSTALL_DATA) idgenctl.1 '$(ctl_man_dir)/idgenctl.1'
	$(INSTALL_DATA) idgenctl.bash '$(ctl_bash_dir)/idgenctl'

uninstall-ctl:
	rm -f '$(DESTDIR)$(bindir)/idgenctl' '$(ctl_man_dir)/idgenctl.1' '$(ctl_bash_dir)/idgenctl'

clean-ctl:
	rm -f idgenctl idgenctl.1 idgenctl.bash src/ctl/standard.h.gch $(CTL_OBJS) $(CTL_OBJS:.o=.d) \
		src/ctl/convert/widening.inc

-include $(CTL_OBJS:.o=.d)
