# shared.tf has the contract's variables, and those that gcp takes too.

variable "region" {
  type        = string
  description = "The region, such as eu-west-1."
}

variable "zone" {
  type        = string
  description = "The availability zone. By default, the first that offers all of the instance types."
  default     = null
}

variable "profile" {
  type        = string
  description = "A profile in the workers' AWS configuration, for a fleet with credentials of its own."
  default     = null
}

variable "target_type" {
  type        = string
  description = "The target's instance type."
  default     = "c6i.xlarge"
}

variable "generator_type" {
  type        = string
  description = "Each generator's instance type."
  default     = "c6i.xlarge"
}

variable "bastion_type" {
  type        = string
  description = "The bastion's instance type."
  default     = "t3.micro"
}

variable "image" {
  type        = string
  description = "An AMI's id. By default, the newest official Debian 13 for x86-64."
  default     = null
}
