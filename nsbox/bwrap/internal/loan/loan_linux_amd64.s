#include "go_asm.h"
#include "textflag.h"

#define SYS_rt_sigprocmask 14
#define SYS_clone 56
#define SYS_exit_group 231
#define SIG_SETMASK 2

// func lend(l *loan)
//
// The borrower returns from here. The lender wakes once that has exited, and
// returns from its call of handBack.
TEXT ·lend(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ l+0(FP), BX
	MOVQ $SIG_SETMASK, DI
	LEAQ loan_all(BX), SI
	LEAQ loan_saved(BX), DX
	MOVQ $8, R10
	MOVQ $SYS_rt_sigprocmask, AX
	SYSCALL

	MOVQ loan_flags(BX), DI
	XORQ SI, SI
	XORQ DX, DX
	XORQ R10, R10
	XORQ R8, R8
	MOVQ $SYS_clone, AX
	SYSCALL
	CMPQ AX, $0
	JEQ  done
	JLT  refused
	MOVQ AX, loan_pid(BX)
	CMPQ loan_sp(BX), $0
	JNE  resume

lost:
	MOVQ $1, DI
	MOVQ $SYS_exit_group, AX
	SYSCALL
	JMP  lost

resume:
	MOVQ loan_sp(BX), SP
	MOVQ loan_fp(BX), BP
	JMP  unblock

refused:
	NEGQ AX
	MOVQ AX, loan_errno(BX)

unblock:
	MOVQ $SIG_SETMASK, DI
	LEAQ loan_saved(BX), SI
	XORQ DX, DX
	MOVQ $8, R10
	MOVQ $SYS_rt_sigprocmask, AX
	SYSCALL

done:
	RET

// func handBack(l *loan)
TEXT ·handBack(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ l+0(FP), BX
	MOVQ BP, loan_fp(BX)
	MOVQ SP, loan_sp(BX)

exit:
	XORQ DI, DI
	MOVQ $SYS_exit_group, AX
	SYSCALL
	JMP  exit
