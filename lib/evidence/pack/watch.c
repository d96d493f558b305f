#include "evidence/pack/watch.h"

#include "base/error.h"

bool pack_always_needs_contents(const struct pack *pack)
{
    return true;
}

static bool needs_contents(const struct pack_watch *watch)
{
    const struct pack *pack = watch->pack;

    if (!watch->needs_contents || pack->problem)
        return false;
    /* Someone else's archiver may have put the index last. */
    return !pack->start || watch->needs_contents(pack);
}

static int take_attachment(void *context, const struct member *member, struct source *contents)
{
    struct pack_watch *watch = context;
    if (!pack_has_member(member->name))
        return watch->next.attachment ? watch->next.attachment(watch->next.context, member, contents) : 0;

    if (streq(member->name, PACK_INPUT_NAME)) {
        watch->input_size = member->size;
        watch->pack->keeps_contents = watch->needs_input;
    } else if (streq(member->name, PACK_CONTENTS_NAME)) {
        watch->pack->keeps_contents = needs_contents(watch);
    }
    return pack_take_member(watch->pack, member, contents);
}

void pack_watch_start(struct pack_watch *watch, struct input *input)
{
    struct input_hooks *hooks = input_hooks(input);

    watch->pack = pack_new(false);
    watch->next = *hooks;
    hooks->attachment = take_attachment;
    hooks->context = watch;
}

const struct pack *pack_watch_finish(const struct pack_watch *watch, const struct input *input)
{
    /* A member is checked against the manifest only after it has been parsed. */
    if (input_damage(input)->count) {
        error_set(0, "the evidence is damaged");
        return NULL;
    }
    return pack_check(watch->pack) < 0 ? NULL : watch->pack;
}

void pack_watch_cleanup(struct pack_watch *watch)
{
    pack_free(watch->pack);
}
