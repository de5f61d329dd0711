# The fleet contract's variables.

variable "lease_id" {
  type        = string
  description = "Names everything that this lease makes."

  validation {
    condition     = can(regex("^[0-9a-f]{8}-[0-9a-f-]{27}$", var.lease_id))
    error_message = "The lease id must be a UUID."
  }
}

variable "expires_at" {
  type        = string
  description = "When the lab takes itself down, in RFC 3339."
}

variable "public_key" {
  type        = string
  description = "The only SSH key that the bastion and the hosts accept."
}

variable "generators" {
  type        = number
  description = "How many generator hosts are wanted."
  default     = 1

  validation {
    condition     = contains(range(1, 17), var.generators)
    error_message = "A lab has 1 to 16 generator hosts."
  }
}

variable "host_private_key" {
  type        = string
  description = "The host key of every sshd in the lab."
  sensitive   = true
}

variable "host_public_key" {
  type        = string
  description = "Its public half."
}

variable "with_target" {
  type        = bool
  description = "False for a lease of generators only, which measures a service that is already running."
  default     = true
}

# This module's own.

variable "builder" {
  type        = bool
  description = "Whether there is one more host, for builds that declare their outputs."
  default     = false
}

variable "loopback_ports" {
  type        = list(number)
  description = "Ports of this machine's 127.0.0.1 that the lab's hosts reach at their own 127.0.0.1."
  default     = []
}

variable "lab_root" {
  type        = string
  description = "The folder under which each lease gets its own."
  default     = "/var/lib/tailwatch-lab"

  validation {
    # It is written into sshd's configuration and socat's addresses.
    condition     = can(regex("^/[A-Za-z0-9_./-]+$", var.lab_root))
    error_message = "The lab root must be an absolute path of letters, digits and _ . / - alone."
  }
}

variable "bastion_port" {
  type        = number
  description = "The bastion's port. Each lease has a loopback address of its own, so all can use one."
  default     = 22022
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
