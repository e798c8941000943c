package syserr

import (
	"syscall"

	"golang.org/x/sys/windows"
)

var (
	refused = []syscall.Errno{windows.WSAECONNREFUSED, windows.ERROR_CONNECTION_REFUSED}
	reset   = []syscall.Errno{windows.WSAECONNRESET, windows.WSAECONNABORTED, windows.ERROR_NETNAME_DELETED, windows.ERROR_BROKEN_PIPE}
	// A port that another program holds exclusively gives WSAEACCES.
	addressInUse     = []syscall.Errno{windows.WSAEADDRINUSE, windows.WSAEACCES}
	outOfDescriptors = []syscall.Errno{windows.WSAEMFILE, windows.WSAENOBUFS, windows.ERROR_TOO_MANY_OPEN_FILES}
	commandTooLong   = []syscall.Errno{windows.ERROR_FILENAME_EXCED_RANGE}
	fileInUse        = []syscall.Errno{windows.ERROR_ACCESS_DENIED, windows.ERROR_SHARING_VIOLATION}
)
