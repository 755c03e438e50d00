/* Libraries that are loaded when they are first needed. Those for HTTP and PostgreSQL bring forty
 * more with them, which would take most of the time of a command that uses neither. */
#ifndef EARMARK_BASE_DYNLIB_H
#define EARMARK_BASE_DYNLIB_H

#include "base/failure.h"

struct dynlib_function {
    const char *name; /* NULL after the last */
    void *pointer;    /* the address of the variable to set */
};

/* For a list of X(table, prefix, name): a member of the table, and its struct dynlib_function. */
#define DYNLIB_MEMBER(table, prefix, name) __typeof__(prefix##name) *(name);
#define DYNLIB_FUNCTION(table, prefix, name) {#prefix #name, &(table).name},

/* Sets the pointers, unless they are set. Any thread may call it, and the library stays loaded. */
bool dynlib_load(const char *soname, const struct dynlib_function *functions,
                 struct failure *failure);

#endif
