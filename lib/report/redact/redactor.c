/*
 * Redaction takes two passes, because a secret may occur before the place where it can be recognised.
 *
 * The first pass, learn_*(), shows all recorded text to secrets_learn(). The input may be a pipe, so this
 * pass also sets the events and the attachments aside in scratch files.
 *
 * The second pass, scrub_*(), reads them back and replaces each known secret with a marker. It drops what
 * cannot be searched as text: packet payloads, cores, binary attachments, and events of a later release. It
 * also drops the values of the environment, and masks the digests of small files. The old verdicts quote the
 * evidence, so they are dropped too, and the claims are judged again on what remains.
 *
 * A pack is never scrubbed. It is dropped whole or, on request, kept whole.
 */
#include "report/redact/redactor.h"

#include <elf.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/words.h"
#include "content/match/layers.h"
#include "content/net/packet.h"
#include "evidence/stream/stash.h"
#include "judge/claims/judge.h"
#include "judge/claims/load.h"
#include "report/redact/kept_pack.h"

/* A file smaller than this may be guessed from its digest: a PIN, a password, a line of configuration. */
#define SMALL_FILE (4 * KIB)
/* An attachment is searched in windows. If one has to end inside a line, it overlaps the next. */
#define WINDOW (256 * KIB)
#define OVERLAP (32 * KIB)
#define SNIFF_SIZE (8 * KIB)
#define FIELD_LIMIT 32

#define PACK_MEMBERS "members of the pack"

/* The limits of the cache `searched`: its number of strings, and the size of each. */
#define SEARCHED_COUNT_LIMIT 100000
#define SEARCHED_SIZE_LIMIT KIB

struct saved_attachment {
    char *name;
    int fd; /* a scratch file */
};

/* Output that is held back, because it may end inside a secret. */
struct held_output {
    struct buf text;
    char *stream;
};

struct redactor {
    struct secrets *secrets;
    struct stash *stash;
    VEC(struct saved_attachment) attachments;
    struct map dropped;         /* counts (uint64_t), by a description of what was dropped */
    struct output *pack_output; /* NULL if the pack is dropped */
    struct kept_pack kept;

    /* For the first pass. */
    struct sink sink;
    struct lines lines;
    struct map searched; /* the set of short strings that need not be searched again */

    /* For the second pass. */
    struct sink *out;
    struct held_output held_stdout, held_stderr; /* the first also takes any other stream */
    struct buf fields[FIELD_LIMIT];              /* the scrubbed strings of the current event */
    char mask_key[32];
};

static void count_dropped(struct redactor *redactor, const char *what, uint64_t count)
{
    if (!count)
        return;

    uint64_t *total = map_make(&redactor->dropped, bytes_of(what), sizeof(*total));
    *total += count;
}

/* False for fields that hold our own keywords, which a weak password such as "output" must not garble. */
static bool holds_recorded_text(const struct event *event, const struct field *field)
{
    static const char *const keyword_fields[] = {"kind",   "phase",   "protocol", "stream",  "call",
                                                 "covers", "affects", "flags",    "outcome", "format"};
    enum wire wire = field_wire(field);

    if (wire != WIRE_STRING && wire != WIRE_BYTES)
        return false;
    if (field->kind == FIELD_DIGEST || field->kind == FIELD_BINARY)
        return false;
    if (event->type == EVENT_END || event->type == EVENT_SYSCALL || event->type == EVENT_SNAPSHOT)
        return false;
    if ((event->type == EVENT_WAIT && streq(field->name, "reason")) ||
        (event->type == EVENT_THREAD && streq(field->name, "state")))
        return false;

    for (size_t i = 0; i < LENGTH(keyword_fields); i++)
        if (streq(field->name, keyword_fields[i]))
            return false;
    return true;
}

/* A line is searched both as it is and without its terminal sequences, which can separate a name from its
 * value. */
static void learn_line(void *context, const struct line *line)
{
    AUTO(buf) struct buf plain = {0};

    secrets_learn(context, line->text);
    if (!memchr(line->text.data, '\033', line->text.size))
        return;

    text_strip_terminal(&plain, line->text);
    secrets_learn(context, buf_bytes(&plain));
}

static void learn_field(struct redactor *redactor, struct bytes text)
{
    if (redactor->searched.entries.count > SEARCHED_COUNT_LIMIT)
        map_clear(&redactor->searched, NULL);
    if (!text.size)
        return;

    if (text.size < SEARCHED_SIZE_LIMIT) {
        struct map_entry *entry = map_put(&redactor->searched, text);
        if (entry->value)
            return;
        entry->value = redactor; /* anything but NULL */
    }
    secrets_learn(redactor->secrets, text);
}

static int learn_event(struct sink *sink, const struct event *event)
{
    struct redactor *redactor = CONTAINER_OF(sink, struct redactor, sink);
    const struct schema *schema = schema_of(event->type);
    struct sink *stash = stash_sink(redactor->stash);

    /* An `output` event can end anywhere, so output is searched line by line instead. */
    lines_observe(&redactor->lines, event);
    if (schema && event->type != EVENT_OUTPUT) {
        for (size_t i = 0; i < schema->field_count; i++)
            if (holds_recorded_text(event, &schema->fields[i]))
                learn_field(redactor, field_bytes(event, &schema->fields[i]));
    }
    return stash->take(stash, event);
}

static bool is_core_dump(struct bytes head)
{
    return head.size > sizeof(Elf64_Ehdr) && memcmp(head.data, ELFMAG, SELFMAG) == 0 &&
           head.data[offsetof(Elf64_Ehdr, e_type)] == ET_CORE;
}

static bool is_text(struct bytes head)
{
    const char *format = sniff_format(head);

    /* Text in a legacy encoding is not UTF-8, and so is called data, but it has no NULs. */
    if (streq(format, "data"))
        return !memchr(head.data, '\0', MIN(head.size, SNIFF_SIZE));
    return streq(format, "text") || streq(format, "armour") || streq(format, "base64") ||
           streq(format, "hex");
}

/* Returns the next window, which is empty at the end. `*advance` is the distance to the one after it. */
static struct bytes next_window(struct source *contents, size_t *advance)
{
    struct bytes window = source_peek(contents, WINDOW);

    *advance = window.size;
    if (!window.size || contents->ended)
        return window;

    const char *last_newline = memrchr(window.data, '\n', window.size);
    if (last_newline) {
        window.size = (size_t)(last_newline - window.data) + 1;
        *advance = window.size;
    } else {
        *advance = window.size - OVERLAP;
    }
    return window;
}

static int learn_attachment(void *context, const struct member *member, struct source *contents)
{
    struct redactor *redactor = context;

    if (pack_has_member(member->name) && redactor->pack_output)
        return kept_pack_take(&redactor->kept, member, contents, redactor->pack_output);
    if (pack_has_member(member->name)) {
        count_dropped(redactor, PACK_MEMBERS, 1);
        return 0;
    }

    /* What cannot be searched as text cannot be made safe. */
    struct bytes head = source_peek(contents, SNIFF_SIZE);
    if (is_core_dump(head) || !is_text(head)) {
        count_dropped(redactor, is_core_dump(head) ? "cores" : "attachments that are not text", 1);
        return 0;
    }

    int fd = file_large_scratch();
    vec_push(&redactor->attachments, (struct saved_attachment){xstrdup(member->name), fd});
    secrets_learn(redactor->secrets, bytes_of(member->name));

    for (;;) {
        size_t advance;
        struct bytes window = next_window(contents, &advance);
        if (!window.size)
            return 0;

        secrets_learn(redactor->secrets, window);
        if (fd < 0 || fd_write(fd, window.data, advance) < 0)
            return fail_errno("cannot set %s aside", member->name);
        source_skip(contents, advance);
    }
}

/* Appends a text that is complete, so that nothing has to be held back. */
static void scrub_whole(struct redactor *redactor, struct buf *out, struct bytes text)
{
    secrets_scrub(redactor->secrets, out, text, /* more: */ false);
}

/* The caller frees the result. */
static char *scrub_string(struct redactor *redactor, const char *text)
{
    struct buf out = {0};

    scrub_whole(redactor, &out, bytes_of(text));
    return buf_take(&out);
}

static int emit_held_output(struct redactor *redactor, struct held_output *held, int64_t time, bool more)
{
    AUTO(buf) struct buf clean = {0};
    size_t consumed = secrets_scrub(redactor->secrets, &clean, buf_bytes(&held->text), more);

    buf_drop(&held->text, consumed);
    if (!clean.size)
        return 0;

    struct event event = {
        .type = EVENT_OUTPUT, .time = time, .output = {.stream = held->stream, .data = buf_bytes(&clean)}};
    return sink_emit(redactor->out, &event);
}

static int scrub_output(struct redactor *redactor, const struct event *event)
{
    const struct output_fields *output = &event->output;
    bool is_stderr = output_stream_of(output->stream) == OUTPUT_STREAM_STDERR;
    struct held_output *held = is_stderr ? &redactor->held_stderr : &redactor->held_stdout;

    replace_string(&held->stream, xstrdup(output->stream));
    buf_add(&held->text, output->data.data, output->data.size);
    return emit_held_output(redactor, held, event->time, /* more: */ true);
}

static int flush_output(struct redactor *redactor, int64_t time)
{
    if (emit_held_output(redactor, &redactor->held_stdout, time, /* more: */ false) < 0)
        return -1;
    return emit_held_output(redactor, &redactor->held_stderr, time, /* more: */ false);
}

/*
 * Replaces the digest of a small file by a hash of it under a random key, which is then discarded. Equal
 * files still have equal masks, but nobody can test a guess at their contents. `file` borrows `mask`.
 */
static void mask_digest(struct redactor *redactor, struct file_fields *file, struct digest *mask)
{
    if (file->decoded_size < SMALL_FILE)
        file->decoded_sha256.size = 0;
    if (!file->sha256.size || file->size >= SMALL_FILE)
        return;

    AUTO(hasher) struct hasher *hasher = hasher_new();
    hasher_add(hasher, redactor->mask_key, sizeof(redactor->mask_key));
    hasher_add(hasher, file->sha256.data, file->sha256.size);
    *mask = hasher_finish(hasher);

    file->masked = digest_bytes(mask);
    file->sha256.size = 0;
    file->decoded_sha256.size = 0;
    file->entropy = 0;
    count_dropped(redactor, "digests of small files", 1);
}

/* These are only ever compared with another run's, for which a mask would be of no use. */
static void drop_fingerprint(struct redactor *redactor, struct fingerprint_fields *fingerprint)
{
    if (fingerprint->size >= SMALL_FILE)
        return;

    count_dropped(redactor, "digests of small files", fingerprint->sha256.size != 0);
    fingerprint->sha256.size = 0;
    fingerprint->normalized.size = 0;
}

static void drop_payload(struct redactor *redactor, struct packet_fields *fields)
{
    struct packet packet = {.data = fields->data, .length = fields->length};
    size_t headers = packet_parse(&packet) ? packet.header_size : 0;

    if (headers < fields->data.size)
        count_dropped(redactor, "packet payloads", 1);
    fields->data.size = headers;
}

/* `environment` is left pointing into `names`. */
static void drop_environment_values(struct redactor *redactor, struct bytes *environment, struct buf *names)
{
    list_each(variable, *environment) {
        buf_printf(names, "%.*s=" REDACTED_MARK "environment>%c", (int)strcspn(variable, "="), variable,
                   '\0');
        count_dropped(redactor, "environment values", 1);
    }
    *environment = buf_bytes(names);
}

static void scrub_fields(struct redactor *redactor, struct event *event, const struct schema *schema)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        struct buf *clean = &redactor->fields[i];
        if (!holds_recorded_text(event, field))
            continue;

        clean->size = 0;
        scrub_whole(redactor, clean, field_bytes(event, field));
        if (field_wire(field) == WIRE_STRING)
            *(const char **)field_in(event, field) = buf_text(clean);
        else
            *(struct bytes *)field_in(event, field) = buf_bytes(clean);
    }
}

/* These reach a stream only if the index of an unpacked bundle is given as evidence. */
static bool is_of_pack_index(const struct event *event)
{
    return starts_with(schema_of(event->type)->name, "pack_") || event->type == EVENT_PACK;
}

static int scrub_event(struct redactor *redactor, const struct event *original)
{
    const struct schema *schema = schema_of(original->type);

    count_dropped(redactor, "events and fields of a later release",
                  original->unknown_count + (schema ? 0 : 1));
    if (!schema)
        return 0;
    /* A derived event quotes the evidence, and may have cut a secret short, so that it would not be found. */
    if (event_has_class(original, EVENT_CLASS_DERIVED))
        return 0;
    if (is_of_pack_index(original)) {
        count_dropped(redactor, "events of a pack's index", 1);
        return 0;
    }
    if (original->type == EVENT_OUTPUT)
        return scrub_output(redactor, original);
    if (original->type == EVENT_END && flush_output(redactor, original->time) < 0)
        return -1;

    struct event event = event_copy(original);
    AUTO(buf) struct buf environment = {0};
    struct digest mask;

    event.unknown_count = 0;
    if (event.type == EVENT_FILE || event.type == EVENT_ENTRY)
        mask_digest(redactor, &event.file, &mask);
    else if (event.type == EVENT_FINGERPRINT)
        drop_fingerprint(redactor, &event.fingerprint);
    else if (event.type == EVENT_PACKET)
        drop_payload(redactor, &event.packet);
    else if (event.type == EVENT_RUN)
        drop_environment_values(redactor, &event.run.environment, &environment);
    else if (event.type == EVENT_EXEC)
        drop_environment_values(redactor, &event.exec.variables, &environment);

    scrub_fields(redactor, &event, schema);
    return sink_emit(redactor->out, &event);
}

static int scrub_events(struct redactor *redactor)
{
    for (;;) {
        const struct event *event;
        int found = stash_next(redactor->stash, &event);

        if (found <= 0)
            return found;
        if (scrub_event(redactor, event) < 0)
            return -1;
    }
}

static int scrub_attachment(struct redactor *redactor, const struct saved_attachment *attachment,
                            struct output *output)
{
    AUTO(source) struct source *contents = source_of_file(attachment->fd);
    if (!contents)
        return -1;

    AUTO_CLOSE int scratch = file_large_scratch();
    AUTO_FREE char *name = scrub_string(redactor, attachment->name);
    AUTO(buf) struct buf clean = {0};

    for (;;) {
        struct bytes window = source_peek(contents, WINDOW);
        if (!window.size)
            break;

        clean.size = 0;
        source_skip(contents, secrets_scrub(redactor->secrets, &clean, window, !contents->ended));
        if (fd_write(scratch, clean.data, clean.size) < 0)
            return fail_errno("cannot write %s", name);
    }

    AUTO(source) struct source *scrubbed = source_of_file(scratch);
    return scrubbed ? output_attach(output, name, scrubbed) : -1;
}

/*
 * Quoting can hide a secret from the search. So a claim, in which the variables are already filled in, is
 * split into words, and each word is scrubbed and quoted again. That also removes comments.
 */
static void scrub_claim(struct redactor *redactor, const char *text, struct claim_set *set)
{
    AUTO(strings) strings words = {0};
    AUTO(buf) struct buf line = {0};
    const strings no_defines = {0};

    words_split(&text, &no_defines, &words);

    /* The first word is our own keyword. */
    if (words.count)
        words_quote(&line, words.at[0]);
    for (size_t i = 1; i < words.count; i++) {
        AUTO_FREE char *clean = scrub_string(redactor, words.at[i]);

        buf_char(&line, ' ');
        words_quote(&line, clean);
    }

    if (claims_append(set, buf_text(&line), "--claim") < 0)
        count_dropped(redactor, "claims that mean nothing without their secret", 1);
}

/* Lists the claims' regular expressions that are known not to match the output as it was before redaction. */
static void list_unmatched(struct redactor *redactor, const claims *original, struct buf *list)
{
    vec_each(outer, original) {
        for (const struct claim *claim = *outer; claim; claim = claim->inner) {
            if (!claim->regex)
                continue;

            AUTO_FREE char *clean = scrub_string(redactor, claim->word);
            if (!regex_result(claim->regex)->match && !regex_result(claim->regex)->gave_up)
                buf_item(list, clean);
        }
    }
}

/*
 * Emits a `redaction` event and a line of the summary for each count in the map. Only the very first event
 * carries the list of unmatched expressions, so this removes it from `event`.
 */
static int report_counts(struct redactor *redactor, const struct map *counts, const char *suffix,
                         struct event *event, struct buf *summary)
{
    map_each(entry, counts) {
        AUTO_FREE char *what = xprintf("%s%s", entry->key, suffix);
        struct event filled = event_copy(event);

        filled.redaction.what = what;
        filled.redaction.count = *(const uint64_t *)entry->value;
        buf_printf(summary, "\n  %s: %s", what, show_count(filled.redaction.count).text);
        if (sink_emit(redactor->out, &filled) < 0)
            return -1;

        event->redaction.unmatched = (struct bytes){0};
    }
    return 0;
}

static int report_removed(struct redactor *redactor, const struct model *model, struct bytes unmatched,
                          struct buf *summary)
{
    const struct map *replaced = secrets_replaced(redactor->secrets);
    struct event event = {
        .type = EVENT_REDACTION, .time = model->latest, .redaction = {.unmatched = unmatched}};

    buf_puts(summary, "Taken out:");
    if (!replaced->entries.count && !redactor->dropped.entries.count)
        buf_puts(summary, " nothing was found.");

    /* The kinds of secrets are in the singular. */
    if (report_counts(redactor, replaced, "s", &event, summary) < 0 ||
        report_counts(redactor, &redactor->dropped, "", &event, summary) < 0)
        return -1;

    buf_char(summary, '\n');
    if (map_get(&redactor->dropped, bytes_of(PACK_MEMBERS)))
        buf_puts(
            summary,
            "Without its pack, which had the contents of files, the bundle can no longer be replayed.\n");
    return 0;
}

static void report_remaining(struct redactor *redactor, const struct model *model, struct buf *summary)
{
    size_t paths = 0;

    path_node_each(node, &model->files)
        paths += path_node_count(node);
    buf_printf(summary,
               "Remaining, which you can read with ks-cat:\n"
               "  the command's output and logs\n"
               "  commands with their arguments: %zu\n"
               "  paths, with the sizes of files and the digests of those from %s up: %zu\n"
               "  network peers and their names: %zu\n"
               "  function names: %zu\n",
               model->commands.all.count, show_size(SMALL_FILE).text, paths,
               model->network.peers.entries.count, model->samples.functions.entries.count);

    if (model->host) {
        buf_puts(summary, "  user ids, the kernel's version and the host name ");
        text_word(summary, model->host->collector.host);
        buf_char(summary, '\n');
    }

    vec_each(attachment, &redactor->attachments) {
        AUTO_FREE char *name = scrub_string(redactor, attachment->name);

        buf_puts(summary, "  ");
        text_word(summary, name);
        buf_char(summary, '\n');
    }
}

static void held_output_cleanup(struct held_output *held)
{
    buf_cleanup(&held->text);
    free(held->stream);
}

static void redactor_cleanup(struct redactor *redactor)
{
    secrets_free(redactor->secrets);
    stash_free(redactor->stash);
    kept_pack_cleanup(&redactor->kept);
    lines_cleanup(&redactor->lines);
    map_clear(&redactor->searched, NULL);
    map_cleanup(&redactor->dropped);
    vec_each(attachment, &redactor->attachments) {
        free(attachment->name);
        fd_cleanup(&attachment->fd);
    }
    free(redactor->attachments.at);

    held_output_cleanup(&redactor->held_stdout);
    held_output_cleanup(&redactor->held_stderr);
    for (size_t i = 0; i < FIELD_LIMIT; i++)
        buf_cleanup(&redactor->fields[i]);
}

static void learn_claims(struct redactor *redactor, const struct claim_set *set)
{
    vec_each(define, &set->text.defines)
        secrets_learn_environment(redactor->secrets, (char *[]){*define, NULL});
    vec_each(claim, &set->list)
        secrets_learn(redactor->secrets, bytes_of((*claim)->text));
    secrets_learn(redactor->secrets, buf_bytes(&set->text.text));
}

/* The first pass. It loads the evidence's claims into `original`, and judges them for list_unmatched(). */
static int learn_evidence(struct redactor *redactor, struct input *input,
                          const struct redact_options *options, struct claim_set *original)
{
    const struct claim_text *bundled = input_claims(input);

    vec_each(path, &options->secret_files)
        if (secrets_load(redactor->secrets, *path) < 0)
            return -1;
    if (claims_load(&(struct claim_options){0}, bundled, original) < 0)
        return -1;

    secrets_learn_environment(redactor->secrets, environ);
    learn_claims(redactor, original);

    AUTO(judge) struct judge *judge = judge_new(&original->list, &redactor->sink);
    *input_hooks(input) = (struct input_hooks){.attachment = learn_attachment, .context = redactor};
    if (input_drain(input, judge_sink(judge)) < 0 || judge_decide(judge) < 0)
        return -1;

    lines_finish(&redactor->lines);
    kept_pack_learn(&redactor->kept, redactor->secrets);
    return secrets_check(redactor->secrets);
}

/* The second pass. */
static int scrub_evidence(struct redactor *redactor, const claims *original, struct output *output,
                          struct buf *summary)
{
    AUTO(claim_set) struct claim_set clean = {0};
    AUTO(buf) struct buf unmatched = {0};

    vec_each(claim, original)
        scrub_claim(redactor, (*claim)->text, &clean);
    list_unmatched(redactor, original, &unmatched);
    output_set_claims(output, &clean.text);

    AUTO(judge) struct judge *judge = judge_new(&clean.list, output_sink(output));
    const struct model *model = judge_model(judge);
    redactor->out = judge_sink(judge);

    if (scrub_events(redactor) < 0 || flush_output(redactor, model->latest) < 0)
        return -1;
    vec_each(attachment, &redactor->attachments)
        if (scrub_attachment(redactor, attachment, output) < 0)
            return -1;

    if (report_removed(redactor, model, buf_bytes(&unmatched), summary) < 0)
        return -1;
    report_remaining(redactor, model, summary);
    return judge_decide(judge);
}

int redact(struct input *input, const struct redact_options *options, struct output *output,
           struct buf *summary, struct buf *warning)
{
    AUTO(redactor) struct redactor redactor = {
        .sink = {learn_event}, .secrets = secrets_new(), .stash = stash_new()};
    AUTO(claim_set) struct claim_set original = {0};

    redactor.pack_output = options->keeps_pack ? output : NULL;
    redactor.lines = (struct lines){.take = learn_line, .context = redactor.secrets};
    if (getrandom(redactor.mask_key, sizeof(redactor.mask_key), 0) < 0)
        return fail_errno("cannot make a key");

    if (!redactor.stash || learn_evidence(&redactor, input, options, &original) < 0)
        return -1;
    if (scrub_evidence(&redactor, &original.list, output, summary) < 0)
        return -1;

    kept_pack_warn(&redactor.kept, redactor.secrets, warning);
    return 0;
}
