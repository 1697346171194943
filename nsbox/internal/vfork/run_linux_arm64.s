#include "go_asm.h"
#include "textflag.h"

#define SYS_exit_group 94
#define SYS_rt_sigprocmask 135
#define SYS_getrlimit 163
#define SYS_clone 220
#define SIG_SETMASK 2
#define RLIMIT_NOFILE 7
#define ESTALE 116

// func run(j *Job)
//
// The child runs on the parent's stack, so it uses registers only:
// R9 is the job and R10 the current call.
TEXT ·run(SB), NOSPLIT, $0-8
	BL   runtime·entersyscall(SB)
	MOVD j+0(FP), R9

	// A Go signal handler must never run in the child.
	MOVD $SIG_SETMASK, R0
	ADD  $Job_all, R9, R1
	ADD  $Job_saved, R9, R2
	MOVD $8, R3
	MOVD $SYS_rt_sigprocmask, R8
	SVC

	MOVD Job_Flags(R9), R0
	MOVD $0, R1
	ADD  $Job_Pidfd, R9, R2
	MOVD $0, R3
	MOVD $0, R4
	MOVD $SYS_clone, R8
	SVC
	CMP  $0, R0
	BEQ  child
	BLT  refused
	MOVD R0, Job_Pid(R9)
	B    unblock

refused:
	NEG  R0, R0
	MOVD R0, Job_Errno(R9)

unblock:
	MOVD $SIG_SETMASK, R0
	ADD  $Job_saved, R9, R1
	MOVD $0, R2
	MOVD $8, R3
	MOVD $SYS_rt_sigprocmask, R8
	SVC
	BL   runtime·exitsyscall(SB)
	RET

child:
	MOVD Job_Calls(R9), R10

call:
	MOVD Job_Done(R9), R11
	MOVD (Job_Calls+8)(R9), R12
	CMP  R11, R12
	BEQ  exit
	MOVD Call_Trap(R10), R8
	MOVD (Call_Args+0)(R10), R0
	MOVD (Call_Args+8)(R10), R1
	MOVD (Call_Args+16)(R10), R2
	MOVD (Call_Args+24)(R10), R3
	MOVD (Call_Args+32)(R10), R4
	MOVD (Call_Args+40)(R10), R5
	CMN  $1, R8
	BEQ  compare
	CMN  $2, R8
	BEQ  load
	SVC
	CMN  $4095, R0
	BCS  caught

result:
	MOVD Call_Result(R10), R1
	CBZ  R1, next
	MOVD R0, (R1)

next:
	ADD  $1, R11
	MOVD R11, Job_Done(R9)
	ADD  $Call__size, R10
	B    call

compare:
	MOVD (R0), R0
	CMP  R0, R1
	BEQ  next
	MOVD $ESTALE, R0
	B    failed

load:
	MOVD (R0), R0
	B    result

caught:
	NEG  R0, R0
	MOVD R11, (Job_Caught+0)(R9)
	MOVD R0, (Job_Caught+8)(R9)

failed:
	MOVD Call_Else(R10), R1
	CBZ  R1, stop
	ADD  R1, R11
	MOVD R11, Job_Done(R9)
	MOVD $Call__size, R2
	MUL  R2, R1
	ADD  R1, R10
	B    call

stop:
	MOVD R0, Job_Errno(R9)

exit:
	MOVD $127, R0
	MOVD $SYS_exit_group, R8
	SVC
	B    exit

// func code() uintptr
TEXT ·code(SB), NOSPLIT, $0-8
	MOVD $·run(SB), R0
	MOVD R0, ret+0(FP)
	RET

// func getNofile(limit *[2]uint64)
TEXT ·getNofile(SB), NOSPLIT, $0-8
	MOVD $RLIMIT_NOFILE, R0
	MOVD limit+0(FP), R1
	MOVD $SYS_getrlimit, R8
	SVC
	RET
