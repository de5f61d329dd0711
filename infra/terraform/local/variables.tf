# The fleet contract's variables, which every module takes.

variable "lease_id" {
  type        = string
  description = "Names everything that this lease makes."

  validation {
    condition     = can(regex("^[0-9a-f-]{36}$", var.lease_id))
    error_message = "The lease id must be a UUID."
  }
}

variable "expires_at" {
  type        = string
  description = "When the lease ends at the latest, in RFC 3339."
}

variable "public_key" {
  type        = string
  description = "The lease's SSH key. This machine is reached without one."
  default     = ""
}

variable "generators" {
  type        = number
  description = "How many generator hosts are wanted."
  default     = 1

  validation {
    condition     = var.generators == 1
    error_message = "The local fleet is one machine, so it has one generator host."
  }
}

# This module's own, which the worker fills in.

variable "work_root" {
  type        = string
  description = "The folder under which each lease gets its own."
}

variable "agent" {
  type        = string
  description = "The path of tailwatch-agent."
}

# The worker reads these, and applies them when it connects. See docs/operations/sandbox.md.

variable "confine" {
  type        = bool
  description = "False lets every project on the fleet read the server's keys."
  default     = true
}

variable "readable" {
  type        = list(string)
  description = "More files and folders that confined commands may read and run."
  default     = []
}

variable "writable" {
  type        = list(string)
  description = "More files, folders, devices and sockets that confined commands may use and change."
  default     = []
}
