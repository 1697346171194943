#include "go_asm.h"
#include "textflag.h"

#define SYS_rt_sigprocmask 14
#define SYS_clone 56
#define SYS_exit_group 231
#define SIG_SETMASK 2

// func lend(l *Loan)
//
// The borrower returns from here. The lender wakes once that has exited, and
// returns from its call of handBack.
TEXT ·lend(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ l+0(FP), BX
	MOVQ $SIG_SETMASK, DI
	LEAQ Loan_all(BX), SI
	LEAQ Loan_saved(BX), DX
	MOVQ $8, R10
	MOVQ $SYS_rt_sigprocmask, AX
	SYSCALL

	MOVQ Loan_Flags(BX), DI
	XORQ SI, SI
	XORQ DX, DX
	XORQ R10, R10
	XORQ R8, R8
	MOVQ $SYS_clone, AX
	SYSCALL
	CMPQ AX, $0
	JEQ  done
	JLT  refused
	MOVQ AX, Loan_Pid(BX)
	CMPQ Loan_sp(BX), $0
	JNE  resume

lost:
	MOVQ $1, DI
	MOVQ $SYS_exit_group, AX
	SYSCALL
	JMP  lost

resume:
	MOVQ Loan_sp(BX), SP
	MOVQ Loan_fp(BX), BP
	JMP  unblock

refused:
	NEGQ AX
	MOVQ AX, Loan_Errno(BX)

unblock:
	MOVQ $SIG_SETMASK, DI
	LEAQ Loan_saved(BX), SI
	XORQ DX, DX
	MOVQ $8, R10
	MOVQ $SYS_rt_sigprocmask, AX
	SYSCALL

done:
	RET

// func handBack(l *Loan)
TEXT ·handBack(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ l+0(FP), BX
	MOVQ BP, Loan_fp(BX)
	MOVQ SP, Loan_sp(BX)

exit:
	XORQ DI, DI
	MOVQ $SYS_exit_group, AX
	SYSCALL
	JMP  exit
