#include "base/dynlib.h"

#include <dlfcn.h>
#include <pthread.h>

static bool bind_all(void *library, const struct dynlib_function *functions)
{
    for (; functions->name; functions++) {
        void **pointer = functions->pointer;
        if (!*pointer && !(*pointer = dlsym(library, functions->name)))
            return false;
    }
    return true;
}

bool dynlib_load(const char *soname, const struct dynlib_function *functions,
                 struct failure *failure)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    void *library = dlopen(soname, RTLD_LAZY);
    bool loaded = library && bind_all(library, functions);
    pthread_mutex_unlock(&lock);
    return loaded || failed(failure, FAILURE_UNAVAILABLE,
                            "this needs a library to be installed: %s", dlerror());
}
