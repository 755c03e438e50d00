/* Each operation is declared once. Validation, the command line's options and help, and the Perl
 * module's methods all come from this table. */
#ifndef EARMARK_API_OPERATIONS_H
#define EARMARK_API_OPERATIONS_H

#include "api/args.h"

struct call;

/* Fills the reply, or the call's failure. A refusal leaves its details in the reply. Whoever calls
 * a handler undoes its changes if it fails. */
typedef bool handler(struct call *call, const struct args *args, json_t *reply);

enum access {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_NONE, /* it needs no database */
};

struct operation {
    const char *name;
    const char *summary;
    const char *example;      /* a command, without the program's name */
    const char *arguments[3]; /* the fields that a command takes without an option */
    const struct field *fields;
    enum access access;
    bool for_admins;
    bool alone;      /* it can't be part of an `atomic` */
    bool locked;     /* it writes to the store itself, and so always runs under the write lock */
    bool scans;      /* it may take long however little it answers, and so is never tried briefly */
    bool needs_site; /* it fails where others would create the database */
    handler *run;
};

/* The families, each in a file of its own. In each, the last has no name. */
extern const struct operation promise_operations[], question_operations[], site_operations[],
    policy_operations[], server_operations[], notice_operations[], follow_operations[];

/* Every operation, in the order that help lists them. NULL after the last. */
const struct operation *operation_at(size_t index);

/* Read into a struct envelope. */
extern const struct field envelope_fields[];

/* The items of `changes`, which are also the rows of a CSV, and those of `leases`. */
extern const struct field change_fields[];
extern const struct field running_lease_fields[];

/* The members of `slot`. */
extern const struct field slot_fields[];

/* The items of `stages`. */
extern const struct field stage_fields[];

/* NULL if there is none. */
const struct operation *operation_find(const char *name);

#endif
