//go:build unix

package syserr

import "syscall"

var (
	refused          = []syscall.Errno{syscall.ECONNREFUSED}
	reset            = []syscall.Errno{syscall.ECONNRESET, syscall.EPIPE}
	addressInUse     = []syscall.Errno{syscall.EADDRINUSE}
	outOfDescriptors = []syscall.Errno{syscall.EMFILE, syscall.ENFILE}
	commandTooLong   = []syscall.Errno{syscall.E2BIG}
	fileInUse        []syscall.Errno
)
