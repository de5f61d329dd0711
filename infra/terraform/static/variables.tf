# The fleet contract's variables.

variable "lease_id" {
  type        = string
  description = "Marks the machines as held, and names the lease's folder and key on them."

  validation {
    condition     = can(regex("^[0-9a-f-]{36}$", var.lease_id))
    error_message = "The lease id must be a UUID."
  }
}

variable "expires_at" {
  type        = string
  description = "When the hold lapses and the lease's key stops working, in RFC 3339."
}

variable "public_key" {
  type        = string
  description = "The lease's SSH key, which the machines accept until the lease ends."
}

variable "generators" {
  type        = number
  description = "How many generator hosts are wanted."
  default     = 1
}

variable "slot" {
  type        = number
  description = "Which entry of `machines` this lease gets."
  default     = 0
}

# This module's own.

variable "machines" {
  description = "An entry for each lease that may run at once. With no generators, the target makes its own load."
  type = list(object({
    target = object({
      address         = string
      host_key        = string
      port            = optional(number, 22)
      user            = optional(string)
      private_address = optional(string)
      instance_type   = optional(string)
    })
    generators = optional(list(object({
      address         = string
      host_key        = string
      port            = optional(number, 22)
      user            = optional(string)
      private_address = optional(string)
      instance_type   = optional(string)
    })), [])
    builder = optional(object({
      address         = string
      host_key        = string
      port            = optional(number, 22)
      user            = optional(string)
      private_address = optional(string)
      instance_type   = optional(string)
    }))
  }))

  validation {
    condition = alltrue([
      for host in flatten([for entry in var.machines : [entry.target, entry.generators, entry.builder[*]]]) :
      can(regex("^[A-Za-z0-9:][A-Za-z0-9_.:-]*$", host.address)) && can(regex("^(ssh|ecdsa)-\\S+ \\S+[^\\n]*\\n?$", host.host_key))
    ])
    error_message = "Each machine needs a name or an IP address, and a host_key such as \"ssh-ed25519 AAAA...\"."
  }

  validation {
    condition = (
      length(flatten([for entry in var.machines : [entry.target, entry.generators, entry.builder[*]]])) ==
      length(distinct([for host in flatten([for entry in var.machines : [entry.target, entry.generators, entry.builder[*]]]) : [host.address, host.port]]))
    )
    error_message = "A machine may be listed only once."
  }
}

variable "user" {
  type        = string
  description = "The account on machines that name none."
  default     = "tailwatch"
}

variable "bastion" {
  type = object({
    address  = string
    host_key = string
    port     = optional(number, 22)
    user     = optional(string)
  })
  description = "The host through which the machines are reached, if any."
  default     = null
}

variable "identity_file" {
  type        = string
  description = "The path, on the workers, of a private key that the machines accept. Empty means ssh's default keys and agent."
  default     = ""
}

variable "work_dir" {
  type        = string
  description = "The folder on each machine under which a lease gets its own. Absolute, or relative to the user's home."
  default     = ".tailwatch/leases"

  validation {
    condition     = can(regex("^[A-Za-z0-9_./][A-Za-z0-9_./-]*$", var.work_dir))
    error_message = "The work_dir must be a path of letters, digits and _ . / - alone."
  }
}

variable "hourly_cost" {
  type        = number
  description = "What an hour of one lease costs, if that is to be counted."
  default     = null
}
