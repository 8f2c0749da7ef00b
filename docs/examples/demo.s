# Snippets for `tools/dev demo`. The last two cannot run, and the output says why.

# LLVM-MCA-BEGIN walk-a-list
	addq	8(%rdi), %rax
	movq	(%rdi), %rdi
# LLVM-MCA-END

# LLVM-MCA-BEGIN scale-a-row
	movaps	4(%rsi,%rcx,4), %xmm1
	mulps	%xmm0, %xmm1
	movups	%xmm1, (%rdi,%rcx,4)
	addq	$4, %rcx
# LLVM-MCA-END

# LLVM-MCA-BEGIN hash-bucket
	xorl	%edx, %edx
	divq	16(%rbx)
	movq	(%rbx), %rcx
	movq	(%rcx,%rdx,8), %r8
# LLVM-MCA-END

# LLVM-MCA-BEGIN loses-its-pointer
	movzbl	(%rax), %eax
	cmpl	$10, %eax
# LLVM-MCA-END

# LLVM-MCA-BEGIN asks-the-kernel
	movl	$39, %eax
	syscall
# LLVM-MCA-END
