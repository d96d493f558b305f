VERSION := 0.1.0
PREFIX ?= /usr/local
ZSH_FUNCTIONS ?= $(PREFIX)/share/zsh/site-functions
BUILD ?= build
CLANG ?= clang
# Ubuntu's bpftool is a wrapper that works only with the running kernel's tools; any real one will do here.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-unused-parameter -Wno-missing-field-initializers
COMPILE := -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -Ilib -I. -isystem $(BUILD) $(WARNINGS)
# Each tool keeps only the libraries that it calls.
READER_LIBRARIES := -Wl,--as-needed -lsqlite3 -llzma -lbz2 -llz4 -lbrotlidec -larchive -lzstd -ljansson -lpcre2-8 -lmd4c -lgit2 -lcrypto -lz -lm -pthread
LIBRARIES := $(READER_LIBRARIES) -lbpf -lpcap -lseccomp -lcurl -ledit -lmicrohttpd -lsystemd -ldw -lelf -liberty

# There may be no compiler yet: make demo installs one.
TRIPLET := $(shell $(CC) -dumpmachine 2>/dev/null)
MULTIARCH := $(firstword $(subst -, ,$(TRIPLET)))-linux-gnu
BPF_ARCH := $(if $(filter aarch64%,$(TRIPLET)),arm64,x86)
BPF_COMPILE := -target bpf -mcpu=v3 -D__TARGET_ARCH_$(BPF_ARCH) -idirafter /usr/include/$(MULTIARCH) \
	-idirafter /usr/$(TRIPLET)/include -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wno-sign-compare

TOOLS := $(patsubst cmd/%.c,$(BUILD)/bin/%,$(wildcard cmd/*.c))
SOURCES := $(sort $(shell find lib -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/generated/events.o
ARCHIVE := $(BUILD)/libkernelsight.a
# The tools that work offline can be built without clang, libbpf or libpcap. Their archive leaves out the two layers
# that record (hashing needs no collector, so it stays) and any other file that uses a library which they do not link.
READERS := $(addprefix $(BUILD)/bin/ks-,bundle cat diff hash mcp prompt redact report signal verify)
ONLINE_SOURCES := $(filter-out lib/collect/hash/%,$(filter lib/collect/% lib/run/%,$(SOURCES))) \
	$(shell grep -lE 'include <(curl/|editline/|microhttpd|systemd/)' $(SOURCES))
READER_OBJECTS := $(filter-out $(ONLINE_SOURCES:%.c=$(BUILD)/%.o),$(OBJECTS))
READER_ARCHIVE := $(BUILD)/libreaders.a
COMPLETIONS := $(BUILD)/completion.bash $(BUILD)/completion.zsh
MANUAL := $(wildcard man/*.[157] formats/*.5) $(BUILD)/man/ks-events.5
EXAMPLES := $(patsubst examples/backup/%.c,$(BUILD)/examples/%,$(wildcard examples/backup/backup*.c))

.PHONY: all readers install uninstall deb clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(TOOLS) $(EXAMPLES) $(MANUAL) $(COMPLETIONS)
readers: $(READERS)

$(READERS): $(READER_ARCHIVE)
$(READERS): LIBRARIES := $(READER_LIBRARIES)
$(filter-out $(READERS),$(TOOLS)): $(ARCHIVE)
$(TOOLS): $(BUILD)/bin/%: $(BUILD)/cmd/%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $< $(filter %.a,$^) $(LIBRARIES)

$(BUILD)/examples/%: examples/backup/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< -Wl,--as-needed -lzstd -lcrypto

# Objects of one name in two folders would replace each other in an archive that is updated.
$(ARCHIVE): $(OBJECTS)
$(READER_ARCHIVE): $(READER_OBJECTS)
$(ARCHIVE) $(READER_ARCHIVE):
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/%.o: %.c $(BUILD)/generated/events.h
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/generated/events.o: $(BUILD)/generated/events.c $(BUILD)/generated/events.h
	$(CC) $(COMPILE) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/generated/events.h: WANT := header
$(BUILD)/generated/events.c: WANT := tables
$(BUILD)/man/ks-events.5: WANT := manual
$(BUILD)/generated/events.h $(BUILD)/generated/events.c $(BUILD)/man/ks-events.5: formats/events.schema lib/evidence/stream/schema.awk
	@mkdir -p $(@D)
	awk -v want=$(WANT) -f lib/evidence/stream/schema.awk $< >$@

define compile_bpf
@mkdir -p $(@D)
$(CLANG) $(BPF_COMPILE) $(1) $(filter -Werror,$(CFLAGS)) -O2 -g -c -o $@.full $<
$(BPFTOOL) gen object $@ $@.full
endef

$(BUILD)/bpf/%.o: bpf/%.bpf.c $(wildcard bpf/*.h)
	$(call compile_bpf)

# bpf/read.bpf.h says why the recorder is compiled twice.
$(BUILD)/bpf/record_direct.o: bpf/record.bpf.c $(wildcard bpf/*.h)
	$(call compile_bpf,-DDIRECT_READS)

$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf >$@

# The recorder uses either build through one struct, so the two skeletons must declare it alike.
$(BUILD)/generated/record_direct.skel.h: $(BUILD)/bpf/record_direct.o $(BUILD)/generated/record.skel.h
	$(BPFTOOL) gen skeleton $< name record_bpf >$@
	test "$$(sed '/^};/q' $@)" = "$$(sed '/^};/q' $(lastword $^))"

$(BUILD)/generated/page.css.h: lib/report/summary/page.css
$(BUILD)/generated/page.js.h: $(addprefix lib/report/summary/,page.js timeline.js flame.js search.js)
$(BUILD)/generated/page.css.h $(BUILD)/generated/page.js.h:
	@mkdir -p $(@D)
	sed 's/[\\"?]/\\&/g; s/^ */"/; s/$$/\\n"/' $^ >$@

$(BUILD)/lib/report/summary/html.o: $(BUILD)/generated/page.css.h $(BUILD)/generated/page.js.h
$(BUILD)/lib/collect/watch/tracers.o: $(BUILD)/generated/watch.skel.h
$(BUILD)/lib/collect/symbols/kernel.o: $(BUILD)/generated/symbol.skel.h
$(BUILD)/lib/collect/pcap/tree.o: $(BUILD)/generated/capture.skel.h
$(BUILD)/lib/collect/record/ebpf/recorder.o: $(BUILD)/generated/record.skel.h
$(BUILD)/lib/collect/record/ebpf/direct.o: $(BUILD)/generated/record_direct.skel.h

$(COMPLETIONS): $(BUILD)/%: cmd/% $(wildcard cmd/*.c)
	@mkdir -p $(@D)
	sed 's/@TOOLS@/$(notdir $(TOOLS))/' $< >$@

SHARE = $(DESTDIR)$(PREFIX)/share

install: all
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $(TOOLS)
	for page in $(MANUAL); do install -D -m 644 -t "$(SHARE)/man/man$${page##*.}" $$page || exit; done
	install -D -m 644 $(BUILD)/completion.zsh "$(DESTDIR)$(ZSH_FUNCTIONS)/_kernelsight"
	install -D -m 644 $(BUILD)/completion.bash "$(SHARE)/bash-completion/completions/kernelsight"
	for tool in $(notdir $(TOOLS)); do ln -sf kernelsight "$(SHARE)/bash-completion/completions/$$tool" || exit; done

uninstall:
	for tool in $(notdir $(TOOLS)); do rm -f "$(DESTDIR)$(PREFIX)/bin/$$tool" "$(SHARE)/bash-completion/completions/$$tool"; done
	for page in $(notdir $(MANUAL)); do rm -f "$(SHARE)/man/man$${page##*.}/$$page"; done
	rm -f "$(SHARE)/bash-completion/completions/kernelsight" "$(DESTDIR)$(ZSH_FUNCTIONS)/_kernelsight"

deb:
	@.ci/packages build deb
	@.debian/package.sh $(VERSION) $(BUILD)

clean:
	rm -rf $(BUILD)

-include tests/tests.mk
-include $(wildcard $(OBJECTS:.o=.d) $(BUILD)/cmd/*.d $(BUILD)/tests/*/*.d)
