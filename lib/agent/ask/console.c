/* ks-ask's loop of questions from standard input, with line editing on a terminal. */
#include "agent/ask/inquiry.h"

#include <editline/readline.h>
#include <locale.h>
#include <strings.h>
#include <unistd.h>

/* Returns a line that the caller frees, or NULL at the end of the input. */
static char *read_line(void)
{
    if (isatty(STDIN_FILENO))
        return readline("ks> ");

    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    if (getline(&line, &capacity, stdin) < 0)
        return NULL;
    return TAKE(line);
}

int inquiry_run_console(struct inquiry *inquiry)
{
    setlocale(LC_CTYPE, "");
    for (;;) {
        AUTO_FREE char *line = read_line();
        if (!line)
            return 0;

        char *question = line + strspn(line, " \t");
        question[strcspn(question, "\r\n")] = '\0';
        if (strcasecmp(question, "quit") == 0 || strcasecmp(question, "exit") == 0)
            return 0;
        if (!*question)
            continue;

        if (isatty(STDIN_FILENO))
            add_history(question);
        if (inquiry_answer(inquiry, question) < 0)
            return -1;
    }
}
