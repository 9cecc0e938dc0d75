/*
 * A stand-in for libdl and libpthread as they were before glibc 2.34 moved them into libc.
 *
 * The interposer is linked against it and never loads it. Linked so, it asks for these functions
 * under the file names and symbol version that every glibc has, and loads in older containers.
 */
#define STAND_IN(name)                                                                             \
    void name(void);                                                                               \
    void name(void)                                                                                \
    {                                                                                              \
    }

#ifdef LIBDL
STAND_IN(dladdr)
STAND_IN(dlclose)
STAND_IN(dlerror)
STAND_IN(dlopen)
STAND_IN(dlvsym)
#else
STAND_IN(pthread_create)
STAND_IN(pthread_detach)
STAND_IN(pthread_sigmask)
#endif
