/* libFuzzer's entry points. FUZZ_TARGET chooses the target, and FUZZ_SCRATCH is an empty folder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/zone.h"
#include "fuzz.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const struct target *chosen;
static GTimeZone *zone;

/* An input may name any address, so a target that would reach one is stopped first. */
int socket(int domain, int type, int protocol)
{
    g_error("a target asked for a socket (%d, %d, %d)", domain, type, protocol);
    return -1;
}

char *scratch_file(const char *name, const char *contents, size_t size)
{
    char *path = g_build_filename(g_getenv("FUZZ_SCRATCH"), name, NULL);
    (void)remove(path);
    REQUIRE(g_file_set_contents_full(path, contents, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600,
                                     NULL));
    return path;
}

void tell_rejected(const char *reason)
{
    if (g_getenv("FUZZ_TELL"))
        g_print("%s\n", reason);
}

/* Without a target, it lists them. */
int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    const struct target *lists[] = {value_targets,    file_targets,       request_targets,
                                    follower_targets, kubernetes_targets, http_targets};
    const char *name = g_getenv("FUZZ_TARGET");
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (const struct target *target = lists[i]; target->name; target++) {
            if (!name)
                puts(target->name);
            else if (g_str_equal(name, target->name))
                chosen = target;
        }
    }
    if (!chosen)
        exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
    zone = zone_load("America/Denver", &(struct failure){0});
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_malloc0(size + 1);
    if (size > 0)
        memcpy(text, data, size);
    g_random_set_seed(1);
    if (!chosen->needs_utf8 || g_utf8_validate_len(text, size, NULL))
        chosen->run(&(struct input){text, size, zone});
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    size_t changed = chosen->takes_json && seed % 8 ? mutate_json(data, size, room, seed) : 0;
    return changed ? changed : LLVMFuzzerMutate(data, size, room);
}
