/* Has a command read its arguments, and go no further. */
#pragma once

typedef struct {
    const char *name;
    int (*run)(int argc, char **argv);
} NamedCommand;

/* @text has one word to a line, and starts with a name in @commands, which ends in an empty entry.
 */
void try_command_line(const NamedCommand *commands, const char *text);
