/* Recognises tests, assertions and skips by how a line begins. A mistake here costs a rerun of the tests. */
#include "collect/checkout/test_text.h"

#include "base/expression.h"

#define QUOTED_NAME "(?<quote>['\"`])(?<name>.*?)\\k<quote>"

static const char definition[] =
    "^\\s*(?:(?:async\\s+)?def\\s+(?<name>test\\w*)"
    "|func\\s+(?:\\([^)]*\\)\\s*)?(?!TestMain\\b)(?<name>(?:Test|Example|Fuzz)\\w*)"
    "|(?:await\\s+)?(?:t\\.)?x?(?:test|it)(?:\\.\\w+)*\\s*\\(\\s*" QUOTED_NAME "|@test\\s+" QUOTED_NAME
    "|(?:public\\s+|static\\s+)*(?:void|int|bool)\\s+(?<name>test\\w+)\\s*\\([^;]*(?:$|\\{)"
    "|(?:START_)?TEST(?:_F|_P|_CASE)?\\s*\\((?<name>[^)]*)\\)\\s*(?:$|\\{)"
    "|(?:function\\s+)?(?<name>test_\\w+)\\s*\\(\\)\\s*\\{)";

/* In Rust and Java, an attribute makes a test of the next function, whatever that is called. */
static const char test_attribute[] =
    "^\\s*(?:#\\[(?:\\w+::)?(?:rs)?test\\b|@(?:Parameterized|Repeated)?Test\\b)";
static const char any_function[] = "\\b(?:fn|void|fun)\\s+(?<name>\\w+)";

bool line_is_inert(const struct code_line *line)
{
    return expression_matches("^\\s*(?:$|#(?:\\s|#|$)|//(?!go:|\\s*\\+build)|/\\*(?:(?!\\*/).)*\\*/\\s*$)",
                              line->text);
}

bool line_asserts(const struct code_line *line)
{
    return expression_matches("^\\s*(?:await\\s+)?(?:(?:self|t|Assert|Assertions|require)\\.)?(?:assert|"
                              "expect\\b|(?:TEST_|CU_|ck_|mu_)?"
                              "(?:assert|ASSERT)|EXPECT|CHECK|REQUIRE)|^\\s*(?:require\\.\\w+|t\\.(?:Error|"
                              "Fatal)f?)\\(|pytest\\.raises\\(",
                              line->text);
}

bool line_focuses(const struct code_line *line)
{
    return expression_matches("^\\s*(?:test|it|describe|context|suite|specify)\\.only\\b|^\\s*f(?:it|"
                              "describe)\\(|^\\s*#\\s*bats\\s.*bats:focus",
                              line->text);
}

bool line_skips(const struct code_line *line)
{
    return expression_matches(
        "^\\s*(?:(?:@|pytestmark\\s*=.*)(?:pytest\\.)?mark\\.(?:skip|xfail)|pytest\\.(?:skip|xfail|"
        "importorskip)\\("
        "|@(?:unittest\\.)?(?:skip|expectedFailure)|self\\.skipTest\\(|raise\\s+(?:unittest\\.)?SkipTest"
        "|__test__\\s*=\\s*False|#\\[ignore|t\\.(?:Skip|skip\\(|todo\\()|(?:test|it|describe)\\.(?:skip|todo)"
        "\\b"
        "|x(?:it|test|describe)\\(|(?:test|it|describe)\\(.*\\{\\s*(?:skip|todo)\\s*:|@(?:Disabled|Ignore)\\b"
        "|skip(?:\\s+[\"'\\w]|\\s*$)|#\\s*if\\s+0\\b|//go:build\\s+ignore|GTEST_SKIP|TEST_IGNORE)",
        line->text);
}

bool line_is_attribute(const struct code_line *line)
{
    return expression_matches("^\\s*(?:#\\[|@(?!test\\b)\\w)", line->text);
}

static struct code_line take_line(struct bytes *rest)
{
    const char *newline = memchr(rest->data, '\n', rest->size);
    size_t size = newline ? (size_t)(newline - rest->data) : rest->size;
    struct code_line line = {.text = {rest->data, size}};

    rest->data += size + (newline != NULL);
    rest->size -= size + (newline != NULL);
    if (size && line.text.data[size - 1] == '\r')
        line.text.size--;
    while (line.indent < line.text.size && strchr(" \t", line.text.data[line.indent]))
        line.indent++;
    return line;
}

/* A line that is indented no more than a test's first ends it, unless it only opens or closes brackets. */
static bool ends_test(const struct code_line *line, size_t test_indent)
{
    return line->indent <= test_indent && !line_is_inert(line) &&
           !expression_matches("^\\s*(?:[][{}();,:\\s]*|\\)\\s*->.*|END_TEST)$", line->text);
}

/* The attributes above a definition belong to its test. They may span lines, which are then indented. */
static void claim_attributes(code_lines *lines, const struct code_line *header)
{
    size_t first = lines->count;

    for (size_t i = lines->count; i > 0 && !lines->at[i - 1].within.size; i--) {
        const struct code_line *line = &lines->at[i - 1];
        if (line->indent == header->indent && line_is_attribute(line))
            first = i - 1;
        else if (ends_test(line, header->indent))
            break;
    }
    for (size_t i = first; i < lines->count; i++)
        lines->at[i].within = header->defines;
}

void code_lines_split(struct bytes text, code_lines *lines)
{
    struct bytes test = {0};
    size_t test_indent = 0;
    bool awaits_function = false;

    while (text.size) {
        struct code_line line = take_line(&text);
        if (test.size && ends_test(&line, test_indent))
            test = (struct bytes){0};

        awaits_function |= expression_matches(test_attribute, line.text);
        if (expression_matches(awaits_function ? any_function : definition, line.text)) {
            line.defines = expression_group("name");
            awaits_function = false;
        }

        /* A subtest is a part of the test around it. */
        if (line.defines.size && !test.size) {
            test = line.defines;
            test_indent = line.indent;
            claim_attributes(lines, &line);
        }
        line.within = test;
        vec_push(lines, line);
    }
}

void code_lines_cleanup(code_lines *lines)
{
    free(lines->at);
    *lines = (code_lines){0};
}

static void add_line(struct buf *out, const struct code_line *line)
{
    buf_add(out, line->text.data, line->text.size);
    buf_char(out, '\n');
}

/* Returns the index of the line that opens a test module, if the attributes at `first` are those of one. */
static size_t find_test_module(const code_lines *lines, size_t first, size_t *after_attributes)
{
    bool for_tests = false;
    size_t i = first;

    for (; i < lines->count && line_is_attribute(&lines->at[i]); i++)
        for_tests |= expression_matches("^#\\[cfg\\(.*\\btest\\b", lines->at[i].text);
    *after_attributes = i;
    return for_tests && i < lines->count && expression_matches("^(?:pub\\S*\\s+)?mod\\s", lines->at[i].text)
               ? i
               : 0;
}

void split_inline_tests(struct bytes text, struct buf *code, struct buf *tests)
{
    AUTO(code_lines) code_lines lines = {0};
    while (text.size)
        vec_push(&lines, take_line(&text));

    for (size_t i = 0; i < lines.count;) {
        size_t end;
        size_t module = find_test_module(&lines, i, &end);

        /* The module ends with the first brace in the first column, unless it is in a file of its own. */
        while (module && end + 1 < lines.count &&
               !expression_matches("^\\}|^\\S.*;\\s*$", lines.at[end].text))
            end++;
        for (end = MIN(end + 1, lines.count); i < end; i++)
            add_line(module ? tests : code, &lines.at[i]);
    }
}
