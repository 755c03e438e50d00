/* The files that a slurm.conf includes. The command reads them, since an operation opens none. */
#ifndef EARMARK_CLI_INCLUDES_H
#define EARMARK_CLI_INCLUDES_H

#include "base/failure.h"

/* As read_text(), with each Include replaced by its file, marked so that messages name the right
 * file and line. One that can't be opened stays, with the reason, for the operation to warn of. */
char *read_with_includes(const char *path, struct failure *failure);

#endif
