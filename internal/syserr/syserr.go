// Package syserr tells the system's errors apart. Windows has numbers of its own, which never match the syscall.E… values.
package syserr

import (
	"errors"
	"slices"
	"syscall"
)

// Refused reports that nothing listens at an address.
func Refused(err error) bool { return isAny(err, refused) }

// Reset reports that the other end broke off a connection.
func Reset(err error) bool { return isAny(err, reset) }

// AddressInUse reports that a port is taken.
func AddressInUse(err error) bool { return isAny(err, addressInUse) }

// OutOfDescriptors reports that this process, or the system, can open no more files or sockets for now.
func OutOfDescriptors(err error) bool { return isAny(err, outOfDescriptors) }

// CommandTooLong reports that a program's arguments do not fit a command line.
func CommandTooLong(err error) bool { return isAny(err, commandTooLong) }

// FileInUse reports that Windows refuses to replace a file, as it does while any program has that file open.
func FileInUse(err error) bool { return isAny(err, fileInUse) }

func isAny(err error, numbers []syscall.Errno) bool {
	number, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains(numbers, number)
}
