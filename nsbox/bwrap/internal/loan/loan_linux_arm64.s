#include "go_asm.h"
#include "textflag.h"

#define SYS_exit_group 94
#define SYS_rt_sigprocmask 135
#define SYS_clone 220
#define SIG_SETMASK 2

// func lend(l *loan)
//
// The borrower returns from here. The lender wakes once that has exited, and
// returns from its call of handBack.
TEXT ·lend(SB), NOSPLIT|NOFRAME, $0-8
	MOVD l+0(FP), R9
	MOVD $SIG_SETMASK, R0
	ADD  $loan_all, R9, R1
	ADD  $loan_saved, R9, R2
	MOVD $8, R3
	MOVD $SYS_rt_sigprocmask, R8
	SVC

	MOVD loan_flags(R9), R0
	MOVD $0, R1
	MOVD $0, R2
	MOVD $0, R3
	MOVD $0, R4
	MOVD $SYS_clone, R8
	SVC
	CMP  $0, R0
	BEQ  done
	BLT  refused
	MOVD R0, loan_pid(R9)
	MOVD loan_sp(R9), R0
	CBNZ R0, resume

lost:
	MOVD $1, R0
	MOVD $SYS_exit_group, R8
	SVC
	B    lost

resume:
	MOVD R0, RSP
	MOVD loan_fp(R9), R29
	MOVD loan_lr(R9), R30
	B    unblock

refused:
	NEG  R0, R0
	MOVD R0, loan_errno(R9)

unblock:
	MOVD $SIG_SETMASK, R0
	ADD  $loan_saved, R9, R1
	MOVD $0, R2
	MOVD $8, R3
	MOVD $SYS_rt_sigprocmask, R8
	SVC

done:
	RET

// func handBack(l *loan)
TEXT ·handBack(SB), NOSPLIT|NOFRAME, $0-8
	MOVD l+0(FP), R9
	MOVD R29, loan_fp(R9)
	MOVD R30, loan_lr(R9)
	MOVD RSP, R0
	MOVD R0, loan_sp(R9)

exit:
	MOVD $0, R0
	MOVD $SYS_exit_group, R8
	SVC
	B    exit
