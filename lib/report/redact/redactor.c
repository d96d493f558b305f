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

/* A file smaller than this may be guessed from its digest: a PIN, a password, a line of configuration. */
#define SMALL_FILE (4 * KIB)
#define WINDOW (256 * KIB)
#define OVERLAP (32 * KIB)
#define FIELD_LIMIT 32

struct attachment {
    char *name;
    int fd;
};

struct redactor {
    struct sink sink;
    struct secrets *secrets;
    struct stash *stash;
    struct lines lines;
    struct map seen; /* strings already learned from */
    VEC(struct attachment) attachments;
    struct map dropped; /* counts, by what */
    struct sink *out;
    struct {
        struct buf text;
        char *stream;
    } unfinished[2]; /* output that may end inside a secret */
    struct buf fields[FIELD_LIMIT];
    char mask_key[32];
    bool ended;
};

static void count_dropped(struct redactor *redactor, const char *what, uint64_t count)
{
    if (count)
        *(uint64_t *)map_make(&redactor->dropped, bytes_of(what), sizeof(uint64_t)) += count;
}

/* Our own vocabulary, which a weak password such as "output" must not be allowed to garble. */
static bool holds_recorded_text(const struct event *event, const struct field *field)
{
    static const char own[] = " kind phase protocol stream call covers affects flags outcome format ";
    if (field_wire(field) < WIRE_STRING || field->kind == FIELD_DIGEST || field->kind == FIELD_BINARY ||
        event->type == EVENT_END || event->type == EVENT_SYSCALL)
        return false;
    const char *found = strstr(own, field->name);
    return !found || found[-1] != ' ' || found[strlen(field->name)] != ' ';
}

static void learn_line(void *context, const struct line *line)
{
    AUTO(buf) struct buf plain = {0};
    secrets_learn(context, line->text);
    if (!memchr(line->text.data, '\033', line->text.size))
        return;
    text_strip_terminal(&plain, line->text);
    secrets_learn(context, buf_bytes(&plain));
}

static int learn_event(struct sink *sink, const struct event *event)
{
    struct redactor *redactor = CONTAINER_OF(sink, struct redactor, sink);
    const struct schema *schema = schema_of(event->type);
    lines_observe(&redactor->lines, event);
    for (size_t i = 0; schema && event->type != EVENT_OUTPUT && i < schema->field_count; i++) {
        struct bytes text = holds_recorded_text(event, &schema->fields[i])
                                ? field_bytes(event, &schema->fields[i])
                                : (struct bytes){0};
        if (redactor->seen.entries.count > 100000)
            map_clear(&redactor->seen, NULL);
        struct map_entry *entry = text.size && text.size < KIB ? map_put(&redactor->seen, text) : NULL;
        if (text.size && (!entry || !entry->value))
            secrets_learn(redactor->secrets, text);
        if (entry)
            entry->value = redactor;
    }
    return stash_sink(redactor->stash)->take(stash_sink(redactor->stash), event);
}

/* What cannot be searched as text cannot be made safe. */
static const char *opaque_kind(struct bytes head)
{
    const char *format = sniff_format(head);
    if (head.size > sizeof(Elf64_Ehdr) && memcmp(head.data, ELFMAG, SELFMAG) == 0 &&
        head.data[offsetof(Elf64_Ehdr, e_type)] == ET_CORE)
        return "cores";
    bool text =
        streq(format, "text") || streq(format, "armour") || streq(format, "base64") || streq(format, "hex");
    /* Text in an old encoding is not UTF-8, but has no NULs either. */
    return text || (streq(format, "data") && !memchr(head.data, '\0', MIN(head.size, 8 * KIB)))
               ? NULL
               : "attachments that are not text";
}

static int learn_attachment(void *context, const struct member *member, struct source *contents)
{
    struct redactor *redactor = context;
    const char *opaque = opaque_kind(source_peek(contents, 8 * KIB));
    if (opaque) {
        count_dropped(redactor, opaque, 1);
        return 0;
    }
    int fd = file_large_scratch();
    vec_push(&redactor->attachments, (struct attachment){xstrdup(member->name), fd});
    secrets_learn(redactor->secrets, bytes_of(member->name));
    for (struct bytes next; (next = source_peek(contents, WINDOW)).size;) {
        const char *last_line = contents->ended ? NULL : memrchr(next.data, '\n', next.size);
        next.size = last_line ? (size_t)(last_line - next.data) + 1 : next.size;
        size_t step = last_line || contents->ended ? next.size : next.size - OVERLAP;
        secrets_learn(redactor->secrets, next);
        if (fd < 0 || fd_write(fd, next.data, step) < 0)
            return fail_errno("cannot set %s aside", member->name);
        source_skip(contents, step);
    }
    return 0;
}

static char *scrub_string(struct redactor *redactor, const char *text)
{
    struct buf out = {0};
    secrets_scrub(redactor->secrets, &out, bytes_of(text), false);
    return buf_take(&out);
}

static int pass_output(struct redactor *redactor, size_t channel, int64_t time, bool more)
{
    __auto_type held = &redactor->unfinished[channel];
    AUTO(buf) struct buf clean = {0};
    buf_drop(&held->text, secrets_scrub(redactor->secrets, &clean, buf_bytes(&held->text), more));
    return clean.size
               ? sink_emit(redactor->out,
                           &(struct event){.type = EVENT_OUTPUT,
                                           .time = time,
                                           .output = {.stream = held->stream, .data = buf_bytes(&clean)}})
               : 0;
}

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
    file->sha256.size = file->decoded_sha256.size = file->entropy = 0;
    count_dropped(redactor, "digests of small files", 1);
}

static void drop_payload(struct redactor *redactor, struct packet_fields *fields)
{
    struct packet packet = {.data = fields->data, .length = fields->length};
    size_t headers = packet_parse(&packet) ? packet.header_size : 0;
    count_dropped(redactor, "packet payloads", headers < fields->data.size);
    fields->data.size = headers;
}

static void drop_values(struct redactor *redactor, struct bytes *environment, struct buf *names)
{
    list_each(variable, *environment) {
        buf_printf(names, "%.*s=" REDACTED_MARK "environment>%c", (int)strcspn(variable, "="), variable,
                   '\0');
        count_dropped(redactor, "environment values", 1);
    }
    *environment = buf_bytes(names);
}

static int pass_event(struct redactor *redactor, const struct event *original)
{
    const struct schema *schema = schema_of(original->type);
    AUTO(buf) struct buf names = {0};
    struct digest mask;
    count_dropped(redactor, "events and fields of a later release", !schema + original->unknown_count);
    /* These quote the evidence, cut anywhere. The verdicts are made again from what remains. */
    if (!schema || event_has_class(original, EVENT_CLASS_DERIVED))
        return 0;
    if (original->type == EVENT_OUTPUT) {
        size_t channel = output_stream_of(original->output.stream) == OUTPUT_STREAM_STDERR;
        replace_string(&redactor->unfinished[channel].stream, xstrdup(original->output.stream));
        buf_add(&redactor->unfinished[channel].text, original->output.data.data, original->output.data.size);
        return pass_output(redactor, channel, original->time, true);
    }
    if (original->type == EVENT_END && (pass_output(redactor, 0, original->time, false) < 0 ||
                                        pass_output(redactor, 1, original->time, false) < 0))
        return -1;
    struct event event = *original;
    event.unknown_count = 0;
    if (event.type == EVENT_FILE || event.type == EVENT_ENTRY)
        mask_digest(redactor, &event.file, &mask);
    else if (event.type == EVENT_PACKET)
        drop_payload(redactor, &event.packet);
    else if (event.type == EVENT_RUN)
        drop_values(redactor, &event.run.environment, &names);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        struct buf *clean = &redactor->fields[i];
        if (!holds_recorded_text(&event, field))
            continue;
        clean->size = 0;
        secrets_scrub(redactor->secrets, clean, field_bytes(&event, field), false);
        if (field_wire(field) == WIRE_STRING)
            *(const char **)field_in(&event, field) = buf_text(clean);
        else
            *(struct bytes *)field_in(&event, field) = buf_bytes(clean);
    }
    return sink_emit(redactor->out, &event);
}

static int pass_attachment(struct redactor *redactor, const struct attachment *attachment,
                           struct output *output)
{
    AUTO(source) struct source *contents = source_of_file(attachment->fd);
    AUTO_CLOSE int scratch = file_large_scratch();
    AUTO_FREE char *name = scrub_string(redactor, attachment->name);
    AUTO(buf) struct buf clean = {0};
    for (struct bytes next; contents && (next = source_peek(contents, WINDOW)).size; clean.size = 0) {
        source_skip(contents, secrets_scrub(redactor->secrets, &clean, next, !contents->ended));
        if (fd_write(scratch, clean.data, clean.size) < 0)
            return fail_errno("cannot write %s", name);
    }
    AUTO(source) struct source *scrubbed = contents ? source_of_file(scratch) : NULL;
    return scrubbed ? output_attach(output, name, scrubbed) : -1;
}

/* Word by word, with variables filled in and without comments, since quoting can hide a secret from a search.
 */
static void scrub_claims(struct redactor *redactor, const claims *original, struct claim_set *set)
{
    vec_each(claim, original) {
        AUTO(strings) strings words = {0};
        AUTO(buf) struct buf line = {0};
        const char *text = (*claim)->text;
        words_split(&text, &(strings){0}, &words);
        vec_each(word, &words) {
            AUTO_FREE char *clean = word == words.at ? xstrdup(*word) : scrub_string(redactor, *word);
            buf_puts(&line, word == words.at ? "" : " ");
            words_quote(&line, clean);
        }
        if (claims_append(set, buf_text(&line), "--claim") < 0)
            count_dropped(redactor, "claims that mean nothing without their secret", 1);
    }
}

static void list_unmatched(struct redactor *redactor, const claims *original, struct buf *list)
{
    vec_each(outer, original) {
        for (const struct claim *claim = *outer; claim; claim = claim->inner) {
            AUTO_FREE char *clean = claim->regex ? scrub_string(redactor, claim->word) : NULL;
            if (clean && !regex_result(claim->regex)->match && !regex_result(claim->regex)->gave_up)
                buf_item(list, clean);
        }
    }
}

static int report_removed(struct redactor *redactor, const struct model *model, struct bytes unmatched,
                          struct buf *summary)
{
    const struct map *tables[] = {secrets_replaced(redactor->secrets), &redactor->dropped};
    size_t count = 0;
    buf_puts(summary, "Taken out:");
    for (size_t i = 0; i < LENGTH(tables); i++) {
        map_each(entry, tables[i]) {
            AUTO_FREE char *what = xprintf(i ? "%s" : "%ss", entry->key);
            struct event event = {.type = EVENT_REDACTION,
                                  .time = model->latest,
                                  .redaction = {.what = what,
                                                .count = *(const uint64_t *)entry->value,
                                                .unmatched = count++ ? (struct bytes){0} : unmatched}};
            buf_printf(summary, "\n  %s: %s", what, show_count(event.redaction.count).text);
            if (sink_emit(redactor->out, &event) < 0)
                return -1;
        }
    }
    buf_puts(summary, count ? "\n" : " nothing was found.\n");
    return 0;
}

static void report_remaining(struct redactor *redactor, const struct model *model, struct buf *summary)
{
    buf_printf(summary,
               "Remaining, which you can read with ks-cat:\n  the command's output and logs\n  commands with "
               "their arguments: %zu\n"
               "  paths, with the sizes of files and the digests of those from %s up: %zu\n  network peers "
               "and their names: %zu\n  function names: %zu\n",
               model->commands.all.count, show_size(SMALL_FILE).text, model->files.places.nodes.entries.count,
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

static void redactor_cleanup(struct redactor *redactor)
{
    secrets_free(redactor->secrets);
    stash_free(redactor->stash);
    lines_cleanup(&redactor->lines);
    map_clear(&redactor->seen, NULL);
    map_cleanup(&redactor->dropped);
    vec_each(attachment, &redactor->attachments) {
        free(attachment->name);
        fd_cleanup(&attachment->fd);
    }
    free(redactor->attachments.at);
    for (size_t i = 0; i < LENGTH(redactor->unfinished); i++) {
        buf_cleanup(&redactor->unfinished[i].text);
        free(redactor->unfinished[i].stream);
    }
    for (size_t i = 0; i < FIELD_LIMIT; i++)
        buf_cleanup(&redactor->fields[i]);
}

/* The claims are judged on the way, to know which of their expressions the whole output did not match. */
static int learn(struct redactor *redactor, struct input *input, const struct redact_options *options,
                 struct claim_set *original)
{
    const struct claim_text *bundled = input_claims(input);
    vec_each(path, &options->secret_files)
        if (secrets_load(redactor->secrets, *path) < 0)
            return -1;
    if (claims_load(&(struct claim_options){0}, bundled, original) < 0)
        return -1;
    secrets_learn_environment(redactor->secrets, environ);
    vec_each(define, &original->text.defines)
        secrets_learn_environment(redactor->secrets, (char *[]){*define, NULL});
    vec_each(claim, &original->list)
        secrets_learn(redactor->secrets, bytes_of((*claim)->text));
    secrets_learn(redactor->secrets, buf_bytes(&original->text.text));
    *input_hooks(input) = (struct input_hooks){.attachment = learn_attachment, .context = redactor};
    AUTO(judge) struct judge *judge = judge_new(&original->list, &redactor->sink);
    if (input_drain(input, judge_sink(judge)) < 0 || judge_decide(judge) < 0)
        return -1;
    lines_finish(&redactor->lines);
    return secrets_check(redactor->secrets);
}

int redact(struct input *input, const struct redact_options *options, struct output *output,
           struct buf *summary)
{
    AUTO(redactor) struct redactor redactor = {
        .sink = {learn_event}, .secrets = secrets_new(), .stash = stash_new()};
    AUTO(claim_set) struct claim_set original = {0};
    AUTO(claim_set) struct claim_set clean = {0};
    AUTO(buf) struct buf unmatched = {0};
    redactor.lines = (struct lines){.take = learn_line, .context = redactor.secrets};
    if (getrandom(redactor.mask_key, sizeof(redactor.mask_key), 0) < 0)
        return fail_errno("cannot make a key");
    if (!redactor.stash || learn(&redactor, input, options, &original) < 0)
        return -1;
    scrub_claims(&redactor, &original.list, &clean);
    list_unmatched(&redactor, &original.list, &unmatched);
    output_set_claims(output, &clean.text);
    AUTO(judge) struct judge *judge = judge_new(&clean.list, output_sink(output));
    const struct model *model = judge_model(judge);
    const struct event *event;
    int more;
    redactor.out = judge_sink(judge);
    while ((more = stash_next(redactor.stash, &event)) > 0)
        if (pass_event(&redactor, event) < 0)
            return -1;
    if (more < 0 || pass_output(&redactor, 0, model->latest, false) < 0 ||
        pass_output(&redactor, 1, model->latest, false) < 0)
        return -1;
    vec_each(attachment, &redactor.attachments)
        if (pass_attachment(&redactor, attachment, output) < 0)
            return -1;
    if (report_removed(&redactor, model, buf_bytes(&unmatched), summary) < 0)
        return -1;
    report_remaining(&redactor, model, summary);
    return judge_decide(judge);
}
