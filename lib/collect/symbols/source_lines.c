/*
 * libdw's own searches fall short here. dwfl_module_addrdie() needs .debug_aranges, which Clang and Go leave
 * out, and dwarf_getscopes() does not look inside namespaces, where Rust keeps its functions.
 */
#include "collect/symbols/source_lines.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/path.h"
#include "collect/symbols/demangle.h"

#define NESTING_LIMIT 200

typedef VEC(Dwarf_Die) inlined_calls;

static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit) && dwarf_haspc(unit, address) > 0)
        return true;

    for (Dwarf_CU *next = NULL; dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

static bool groups_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
           tag == DW_TAG_class_type;
}

/* Appends the inlined calls below `parent` that hold the address, outermost first. Returns whether any of its
 * descendants holds it. */
static bool find_inlined(Dwarf_Die *parent, Dwarf_Addr address, unsigned depth, inlined_calls *calls)
{
    Dwarf_Die child;
    if (depth == NESTING_LIMIT || dwarf_child(parent, &child) != 0)
        return false;

    do {
        int tag = dwarf_tag(&child);
        if (groups_functions(tag) && find_inlined(&child, address, depth + 1, calls))
            return true;
        if (dwarf_haspc(&child, address) <= 0)
            continue;

        if (tag == DW_TAG_inlined_subroutine)
            vec_push(calls, child);
        find_inlined(&child, address, depth + 1, calls);
        return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

static char *format_location(Dwarf_Die *unit, const char *file, Dwarf_Word line)
{
    const char *directory = string_attribute(unit, DW_AT_comp_dir);
    if (!file || !line)
        return NULL;

    AUTO_FREE char *path = directory && *directory == '/' ? path_absolute(directory, file) : xstrdup(file);
    return xprintf("%s:%" PRIu64, path, line);
}

static char *location_of_address(Dwarf_Die *unit, Dwarf_Addr address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;

    if (!row || dwarf_lineno(row, &line) != 0)
        return NULL;
    return format_location(unit, dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)line);
}

static char *location_of_call(Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return NULL;

    const char *file = dwarf_filesrc(files, number_attribute(call, DW_AT_call_file), NULL, NULL);
    return format_location(unit, file, number_attribute(call, DW_AT_call_line));
}

static char *name_of_call(Dwarf_Die *call)
{
    const char *mangled = string_attribute(call, DW_AT_linkage_name);
    char *name = mangled ? demangle(mangled) : NULL;

    return name ?: xstrdup(string_attribute(call, DW_AT_name) ?: "[inlined]");
}

void source_places_find(source_places *places, struct binary *binary, uint64_t address)
{
    Dwarf_Addr module_bias = 0, dwarf_bias = 0;
    Dwfl_Module *module = binary ? binary_module(binary, &module_bias) : NULL;
    Dwarf *dwarf = module ? dwfl_module_getdwarf(module, &dwarf_bias) : NULL;
    Dwarf_Addr pc = address + module_bias - dwarf_bias;
    inlined_calls calls = {0};
    char *location = NULL;
    Dwarf_Die unit;

    if (dwarf && find_unit(dwarf, pc, &unit)) {
        location = location_of_address(&unit, pc);
        find_inlined(&unit, pc, 0, &calls);
    }

    for (size_t i = calls.count; i--;) {
        vec_push(places, (struct source_place){.function = name_of_call(&calls.at[i]), .location = location});
        location = location_of_call(&unit, &calls.at[i]);
    }
    vec_push(places, (struct source_place){.location = location});
    free(calls.at);
}

void source_places_cleanup(source_places *places)
{
    vec_each(place, places) {
        free(place->function);
        free(place->location);
    }
    free(places->at);
    *places = (source_places){0};
}

char *source_variable_at(struct binary *binary, uint64_t address)
{
    Dwarf_Addr bias;
    Dwfl_Module *module = binary_module(binary, &bias);
    GElf_Off offset;
    GElf_Sym symbol;

    const char *name =
        module ? dwfl_module_addrinfo(module, address + bias, &offset, &symbol, NULL, NULL, NULL) : NULL;
    if (!name || GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || offset >= symbol.st_size)
        return NULL;

    AUTO_FREE char *plain = demangle(name) ?: xstrdup(name);
    return offset ? xprintf("%s+%" PRIu64, plain, offset) : TAKE(plain);
}
