/*
 * The implied paths of one passenger (see transit.c) differ only in the name of their stop, and in the times
 * of the two renames that brought the file there and took it away. So a reader need not see them all.
 *
 * The earliest and the latest of them get nodes, which answers every question about times. The earliest is
 * the "stand-in" for those in between, and path_node_count() counts them. That answers every question about
 * paths too, provided that the globs match all of these or none. So before globs are used, each stop whose
 * name they single out gets all its nodes, and the stand-ins are chosen again from the rest.
 */
#include "judge/model/implied.h"

#include "base/path.h"
#include "judge/model/path_nodes.h"
#include "judge/model/transit.h"

static void choose_stand_in(struct files *files, const struct transit *transit, struct passenger *passenger)
{
    struct path_node *earliest = NULL, *latest = NULL;

    if (passenger->stand_in)
        passenger->stand_in->extra->stands_for = NULL;
    while (passenger->without_node && !earliest)
        earliest = transit_make_node(files, transit->implied.at[passenger->first_rank++], passenger);
    while (passenger->without_node && !latest)
        latest = transit_make_node(files, transit->implied.at[--passenger->end_rank], passenger);

    passenger->stand_in = earliest;
    if (earliest)
        path_node_make_extra(earliest)->stands_for = &passenger->without_node;
}

void implied_settle(struct files *files)
{
    if (!files->unsettled)
        return;

    transit_end_all(files);
    vec_each(transit, &files->transits) {
        if ((*transit)->has_stand_ins)
            continue;
        map_each(entry, &(*transit)->passengers)
            choose_stand_in(files, *transit, entry->value);
        (*transit)->has_stand_ins = true;
    }
    files->unsettled = false;
}

static bool is_unexpanded(const struct transit_stop *stop)
{
    return stop->top->extra->stop == stop;
}

static void expand_named(struct files *files, const struct transit *transit, struct bytes name)
{
    AUTO_FREE char *text = xmemdup(name.data, name.size);
    AUTO_FREE char *path = path_absolute(transit->implied.at[0]->top->name.parent->path, text);
    const struct path_node *node = path_trie_find(&files->paths, path);

    if (node && path_node_extra(node)->stop)
        transit_expand_stop(files, node->extra->stop);
}

/* Expands the stops that match one component of a glob or, if those are most, the stops that do not. */
static void expand_minority(struct files *files, const struct transit *transit, struct bytes component)
{
    AUTO_FREE char *pattern = xmemdup(component.data, component.size);
    size_t all = 0, matching = 0;

    vec_each(stop, &transit->implied) {
        all += is_unexpanded(*stop);
        matching += is_unexpanded(*stop) && glob_match_word(pattern, path_basename((*stop)->top->name.path));
    }

    bool expands_matching = matching <= all / 2;
    vec_each(stop, &transit->implied)
        if (is_unexpanded(*stop) &&
            glob_match_word(pattern, path_basename((*stop)->top->name.path)) == expands_matching)
            transit_expand_stop(files, *stop);
}

/* Any component may come to stand against the name of a stop, by way of ** or of a symbolic link. */
static void expand_for_glob(struct files *files, const struct transit *transit, const struct glob *glob)
{
    struct bytes component;

    for (const char *rest = glob->root; path_next(&rest, &component);)
        expand_named(files, transit, component);
    for (const char *rest = glob->rest; path_next(&rest, &component);)
        if (strspn(component.data, "*") != component.size)
            expand_minority(files, transit, component);
}

void implied_expand_for(struct files *files, const globs *set)
{
    transit_end_all(files);
    vec_each(transit, &files->transits)
        if ((*transit)->implied.count)
            vec_each(glob, set)
                expand_for_glob(files, *transit, glob);
    implied_settle(files);
}
