/* A library to preload, which makes writes to files fail, the clock jump and a request stand
 * still. The test steers it while the program runs, through the file that MISHAPS names: see
 * mishaps.py. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static struct {
    _Atomic int64_t calls;       /* that could have failed, so far */
    _Atomic int64_t first, last; /* the numbers of those that do */
    _Atomic int64_t error;       /* or, if negative, a signal to get instead */
    _Atomic int64_t clock;       /* where it stands still; 0 for the real one */
    _Atomic int64_t lookups;     /* of the group "gate", so far */
    _Atomic int64_t held;        /* the number of the one that waits, until this is changed */
} * controls;

__attribute__((constructor)) static void attach(void)
{
    const char *path = getenv("MISHAPS");
    int fd = path ? open(path, O_RDWR) : -1;
    controls = mmap(NULL, sizeof *controls, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (controls == MAP_FAILED)
        abort();
    close(fd);
}

static bool fails(void)
{
    int64_t number = ++controls->calls;
    if (number < controls->first || number > controls->last)
        return false;
    if (controls->error < 0)
        return raise((int)-controls->error) != 0;
    errno = (int)controls->error;
    return true;
}

/* The system's headers give these parameters reserved names.
 * NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* A full disk takes what still fits. */
ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    if (!fails())
        return syscall(SYS_pwrite64, fd, data, size, offset);
    if (controls->error == ENOSPC)
        syscall(SYS_pwrite64, fd, data, size / 2, offset);
    return -1;
}

/* The headers rename that one to pwrite64, which SQLite calls. PostgreSQL calls this. */
ssize_t plain_pwrite(int fd, const void *data, size_t size, off_t offset) __asm__("pwrite");
ssize_t plain_pwrite(int fd, const void *data, size_t size, off_t offset)
{
    return pwrite(fd, data, size, offset);
}

int ftruncate(int fd, off_t size)
{
    return fails() ? -1 : (int)syscall(SYS_ftruncate, fd, size);
}

/* No test cuts the power, so a sync that succeeds has nothing to do. */
int fsync(int fd)
{
    (void)fd;
    return fails() ? -1 : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

int clock_gettime(clockid_t which, struct timespec *time)
{
    if (which != CLOCK_REALTIME || !controls || !controls->clock)
        return (int)syscall(SYS_clock_gettime, which, time);
    *time = (struct timespec){.tv_sec = controls->clock};
    return 0;
}

int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    (void)zone;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

int getgrnam_r(const char *restrict name, struct group *restrict group, char *restrict buffer,
               size_t size, struct group **restrict found)
{
    if (strcmp(name, "gate") == 0)
        for (int64_t number = ++controls->lookups; controls->held == number;)
            usleep(1000);
    __typeof__(getgrnam_r) *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "getgrnam_r");
    return real(name, group, buffer, size, found);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
