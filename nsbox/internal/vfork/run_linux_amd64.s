#include "go_asm.h"
#include "textflag.h"

#define SYS_rt_sigprocmask 14
#define SYS_clone 56
#define SYS_getrlimit 97
#define SYS_exit_group 231
#define SIG_SETMASK 2
#define RLIMIT_NOFILE 7
#define ESTALE 116

// func run(j *Job)
//
// The child runs on the parent's stack, so it uses registers only:
// BX is the job and R12 the current call.
TEXT ·run(SB), NOSPLIT, $0-8
	CALL runtime·entersyscall(SB)
	MOVQ j+0(FP), BX

	// A Go signal handler must never run in the child.
	MOVQ $SIG_SETMASK, DI
	LEAQ Job_all(BX), SI
	LEAQ Job_saved(BX), DX
	MOVQ $8, R10
	MOVQ $SYS_rt_sigprocmask, AX
	SYSCALL

	MOVQ Job_Flags(BX), DI
	XORQ SI, SI
	LEAQ Job_Pidfd(BX), DX
	XORQ R10, R10
	XORQ R8, R8
	MOVQ $SYS_clone, AX
	SYSCALL
	CMPQ AX, $0
	JEQ  child
	JLT  refused
	MOVQ AX, Job_Pid(BX)
	JMP  unblock

refused:
	NEGQ AX
	MOVQ AX, Job_Errno(BX)

unblock:
	MOVQ $SIG_SETMASK, DI
	LEAQ Job_saved(BX), SI
	XORQ DX, DX
	MOVQ $8, R10
	MOVQ $SYS_rt_sigprocmask, AX
	SYSCALL
	CALL runtime·exitsyscall(SB)
	RET

child:
	MOVQ Job_Calls(BX), R12

call:
	MOVQ Job_Done(BX), AX
	CMPQ AX, (Job_Calls+8)(BX)
	JEQ  exit
	MOVQ Call_Trap(R12), AX
	MOVQ (Call_Args+0)(R12), DI
	MOVQ (Call_Args+8)(R12), SI
	MOVQ (Call_Args+16)(R12), DX
	MOVQ (Call_Args+24)(R12), R10
	MOVQ (Call_Args+32)(R12), R8
	MOVQ (Call_Args+40)(R12), R9
	CMPQ AX, $-1
	JEQ  compare
	CMPQ AX, $-2
	JEQ  load
	SYSCALL
	CMPQ AX, $-4095
	JCC  caught

result:
	MOVQ Call_Result(R12), DI
	CMPQ DI, $0
	JEQ  next
	MOVQ AX, (DI)

next:
	INCQ Job_Done(BX)
	ADDQ $Call__size, R12
	JMP  call

compare:
	CMPQ SI, (DI)
	JEQ  next
	MOVQ $ESTALE, AX
	JMP  failed

load:
	MOVQ (DI), AX
	JMP  result

caught:
	NEGQ AX
	MOVQ Job_Done(BX), DI
	MOVQ DI, (Job_Caught+0)(BX)
	MOVQ AX, (Job_Caught+8)(BX)

failed:
	MOVQ  Call_Else(R12), DI
	CMPQ  DI, $0
	JEQ   stop
	ADDQ  DI, Job_Done(BX)
	IMULQ $Call__size, DI
	ADDQ  DI, R12
	JMP   call

stop:
	MOVQ AX, Job_Errno(BX)

exit:
	MOVQ $127, DI
	MOVQ $SYS_exit_group, AX
	SYSCALL
	JMP  exit

// func code() uintptr
TEXT ·code(SB), NOSPLIT, $0-8
	LEAQ ·run(SB), AX
	MOVQ AX, ret+0(FP)
	RET

// func getNofile(limit *[2]uint64)
TEXT ·getNofile(SB), NOSPLIT, $0-8
	MOVQ $RLIMIT_NOFILE, DI
	MOVQ limit+0(FP), SI
	MOVQ $SYS_getrlimit, AX
	SYSCALL
	RET
