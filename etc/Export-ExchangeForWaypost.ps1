# Saves what `waypost import exchange` needs. It changes nothing. Run it in the Exchange Management Shell.
param([string]$Server = $env:COMPUTERNAME, [string]$Path = "exchange-$Server.xml")
$ErrorActionPreference = 'Stop'

# The name of this account depends on the language of Windows.
$anonymous = (New-Object Security.Principal.SecurityIdentifier 'S-1-5-7').Translate([Security.Principal.NTAccount]).Value

$connectors = @(Get-ReceiveConnector -Server $Server)

# Get-ReceiveConnector does not show who may relay. Each connector gets a record, even if it grants nothing.
$permissions = foreach ($connector in $connectors) {
    $entries = @(Get-ADPermission -Identity $connector.DistinguishedName |
        Where-Object { "$($_.User)" -in $anonymous, 'S-1-5-7', 'NT AUTHORITY\ANONYMOUS LOGON' })
    foreach ($deny in $false, $true) {
        $rights = $entries | Where-Object { "$($_.Deny)" -eq "$deny" } | ForEach-Object { $_.ExtendedRights }
        [pscustomobject]@{
            Identity       = "$($connector.Identity)"
            User           = 'S-1-5-7'
            Deny           = $deny
            ExtendedRights = $rights -join ', '
        }
    }
}

$recipients = Get-Recipient -ResultSize Unlimited |
    ForEach-Object { [pscustomobject]@{ EmailAddresses = @($_.EmailAddresses | ForEach-Object { "$_" }) } }

$connectors + @($permissions) + @(Get-SendConnector) + @(Get-AcceptedDomain) + @(Get-TransportRule) +
    @(Get-JournalRule) + @(Get-TransportConfig) + @(Get-TransportService -Identity $Server) + @($recipients) |
    Export-Clixml -Path $Path
Write-Host "Wrote $Path. It lists all your addresses, so keep it private."
