# The SQL scripts that are joined from the topics' files. The Makefile includes this.

# In the order in which they run: a file may use what those before it define.
widen_sql := $(addprefix widen/,columns citus sequences definitions findings obstacles rehearsal \
	places trees clashes bodies flows trace firing references breakage locks steps)
conversion_sql := $(widen_sql) widen/rewrite $(addprefix convert/,citus ids lastval breakage \
	convert) leave/leave

extension_sql := \
	base/preamble base/private base/excerpt base/calls \
	ids/layout ids/decode ids/time_range ids/forms ids/public \
	generator/generator generator/horizon \
	map/tables generator/origin map/admin map/balance map/routing ids/common \
	$(addprefix router/,guards by_key sessions commits hazards types agreement columns) \
	fleet/operations files/confinement files/sequences files/fitness files/independence \
	tickets/definitions tickets/counters \
	workers/pools workers/leases \
	base/shared_triggers base/events base/owner_only base/deadlock \
	convert/extension $(conversion_sql)

idgen--$(EXTVERSION).sql: $(extension_sql:%=$(top)src/sql/%.sql) $(top)src/sql/sql.mk
	awk 'FNR == 1 && NR > 1 { print "" } 1' $(filter %.sql,$^) >$@

# What idgenctl loads into its session's temporary schema, as a C++ string.
carried_sql := $(widen_sql) $(addprefix shadow/,tables views mirror swap checks parts)

src/ctl/convert/request.o: src/ctl/convert/widening.inc
src/ctl/convert/widening.inc: $(carried_sql:%=$(top)src/sql/%.sql) $(top)src/sql/sql.mk
	@$(MKDIR_P) $(@D)
	{ echo 'R"sql('; sed 's/idgen_private\./pg_temp./g' $(filter %.sql,$^); echo ')sql"'; } >$@

# Rewrites the drafted part of the committed update script. No build does this by itself.
versions := $(top)src/sql/versions
update_script := $(versions)/idgen--$(RELEASED)--$(EXTVERSION).sql
.PHONY: update-script
update-script: $(versions)/update.awk $(versions)/idgen--$(RELEASED).sql idgen--$(EXTVERSION).sql
	draft=$$(awk -f $^ $(update_script)) && printf '%s\n' "$$draft" >$(update_script)

# The SQL edition needs neither a compiler nor PostgreSQL. A file outside edition/ serves both.
edition_sql := \
	base/private base/calls \
	$(addprefix edition/,layout decode time_range forms keys clock generator horizon members) \
	ids/common ids/public edition/conversion $(conversion_sql)

edition := $(top)src/sql/edition
edition_files := $(edition)/install.sql $(edition_sql:%=$(top)src/sql/%.sql)
fill = awk -v version=$(EXTVERSION) -f $(edition)/fill.awk

# Made every time, since SCHEMA may differ, but written only if it changes.
SCHEMA = idgen
.PHONY: every-time
idgen.sql: export IDGEN_SCHEMA = $(SCHEMA)
idgen.sql: $(edition_files) every-time
	@text=$$($(fill) $(edition_files)) && \
		{ [ "$$text" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$text" >$@; }

idgen-switch-to-sql.sql: $(edition)/switch.sql $(edition_files) $(top)src/sql/sql.mk
	$(fill) $(edition_files) | $(fill) $< - >$@

idgen-switch-to-extension.sql: $(edition)/switch.sql $(top)idgen.control
	echo 'CREATE EXTENSION idgen SCHEMA "@schema@"' | $(fill) $< - >$@
