package main

// A thread that Go does not know of is running before any init function.

/*
#include <pthread.h>
#include <unistd.h>
static void *idle(void *unused) { for (;;) pause(); }
__attribute__((constructor)) static void begin(void) { pthread_t t; pthread_create(&t, 0, idle, 0); }
*/
import "C"
