/* Finds the transcript among the files that the run wrote, and reads it record by record. */
#include "run/vet/transcript.h"

#include <ctype.h>
#include <time.h>

#include "base/error.h"
#include "base/expression.h"
#include "base/file.h"
#include "base/units.h"
#include "run/vet/agents.h"

#define TRANSCRIPT_LIMIT GIB
#define TIMESTAMP_SIZE sizeof("2000-01-01T00:00:00")

struct found_transcript {
    const struct coding_agent *agent;
    const struct path_node *node;
    const struct process *writer;
};

static void transcript_end_cleanup(struct transcript_end *end)
{
    buf_cleanup(&end->message);
    buf_cleanup(&end->message_id);
}

static const struct process *first_writer(const struct model *model, const struct path_node *node)
{
    const struct file_version *version = lineage_version_at(&model->lineage, &model->files, node->name.path);
    if (!version)
        return map_get(&model->commands.by_pid, KEY(node->change->pid));

    while (version->base && version->base->writers.count)
        version = version->base;
    return version->writers.count ? version->writers.at[0].process : NULL;
}

/* The agent is the first process to write one, since any other agent was started by it. After /clear it has
 * several, and the one that it wrote last is meant. */
static struct found_transcript find_transcript(const struct model *model)
{
    struct found_transcript found = {0};

    path_node_each(node, &model->files) {
        for (const struct coding_agent *agent = coding_agents; node->change && agent->name; agent++) {
            const struct process *writer = expression_matches_text(agent->transcripts, node->name.path)
                                               ? first_writer(model, node)
                                               : NULL;

            if (writer && (!found.node || writer->index < found.writer->index ||
                           (writer == found.writer && node->edited_at > found.node->edited_at)))
                found = (struct found_transcript){.agent = agent, .node = node, .writer = writer};
        }
    }
    return found;
}

static bool has_other_writer(const struct model *model, const struct found_transcript *found)
{
    const struct file_version *version =
        lineage_version_at(&model->lineage, &model->files, found->node->name.path);

    for (; version; version = version->base)
        vec_each(writer, &version->writers)
            if (writer->process != found->writer)
                return true;
    return false;
}

static bool has_more(FILE *file)
{
    int next;
    while (isspace(next = getc(file)))
        continue;
    return ungetc(next, file) != EOF;
}

/* A session that was resumed begins with the records of earlier runs, which `since` leaves out. */
static int read_records(FILE *file, const struct coding_agent *agent, const char *since,
                        struct transcript_end *end)
{
    for (size_t count = 1; has_more(file); count++) {
        json_error_t error;
        json_auto_t *record = json_loadf(file, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &error);

        /* JavaScript can write half of a surrogate pair, as when it shortens a command's output. */
        if (!record && starts_with(error.text, "invalid Unicode")) {
            for (int next = 0; next != '\n' && next != EOF;)
                next = getc(file);
            end->finished = false;
            continue;
        }
        if (!record && feof(file))
            return fail("it is cut off in record %zu", count);
        if (!record)
            return fail("record %zu is not JSON", count);

        if (strcmp(member_text(record, "timestamp") ?: since, since) >= 0)
            agent->read_record(record, end);
    }
    return 0;
}

static int read_transcript(const struct model *model, const struct found_transcript *found,
                           struct buf *message)
{
    AUTO(transcript_end) struct transcript_end end = {0};
    struct stat status;
    char since[TIMESTAMP_SIZE];
    time_t began = (model->run ? model->run->time : 0) / SECOND;
    strftime(since, sizeof(since), "%FT%T", gmtime(&began));

    AUTO_CLOSE int fd = file_open_regular(found->node->name.path, &status);
    if (fd < 0)
        return fail_errno("it cannot be read");
    if (status.st_size > TRANSCRIPT_LIMIT)
        return fail("it is larger than %s", show_size(TRANSCRIPT_LIMIT).text);
    if (has_other_writer(model, found))
        return fail("another process than the agent wrote to it");

    FILE *file = fdopen(fd_take(&fd), "r");
    int result = file ? read_records(file, found->agent, since, &end) : fail_errno("it cannot be read");
    if (file)
        fclose(file);
    if (result < 0)
        return -1;

    if (!end.recognised)
        return fail("its format is unfamiliar");
    if (!end.finished)
        return fail("it ends before the agent's final message");
    buf_add(message, end.message.data, end.message.size);
    return 0;
}

int transcript_final_message(const struct model *model, struct buf *message, struct buf *source)
{
    struct found_transcript found = find_transcript(model);
    if (!found.node)
        return fail("the transcript is missing: the run wrote none of Claude Code, Codex or Gemini CLI");

    if (read_transcript(model, &found, message) < 0)
        return fail_in("the transcript %s", found.node->name.path);
    buf_printf(source, "the transcript of %s", found.agent->name);
    return 0;
}
